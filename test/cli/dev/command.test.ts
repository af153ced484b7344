import { once } from "node:events"
import { readdirSync } from "node:fs"
import { createServer } from "node:net"
import { expect, it, onTestFinished } from "vitest"
import WebSocket from "ws"
import { runCommand } from "../../support/command.js"
import { nodeFunction, probe, project, startDev } from "../../support/dev.js"
import { tempFolder } from "../../support/folder.js"
import { fissionFunction, trigger } from "../../support/manifests.js"

it("prints the routes, every function's URL and the kinds it ignores, and then what is added", async () => {
  const service = { apiVersion: "v1", kind: "Service", metadata: { name: "t" }, spec: {} }
  const unrouted = fissionFunction("quiet", { package: { packageref: { name: "hello" } } })
  const dev = await startDev(project(nodeFunction("hello", probe()), unrouted, service))
  expect(dev.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
  await dev.printed(new RegExp(`GET,POST +${dev.url}/hello +hello$`, "m"))
  await dev.printed(/Ignored: 1 Service/)
  const [url] = await dev.printed(/http:\S+\/fission-function\/quiet/)
  expect((await fetch(url)).status).toBe(200)

  dev.write({ "specs/more.yaml": [trigger("more", { functionref: { name: "hello" } })] })
  await dev.printed(/\/more +hello$/m)
  expect(dev.output().match(/\/fission-function\/quiet/g)).toHaveLength(1)
})

it("serves one file at /", async () => {
  const dev = await startDev({ "lone.js": probe(5) }, { path: "lone.js" })
  expect(await dev.call("/")).toMatchObject({ status: 200, body: { version: 5 } })
})

it("--inspect lets a debugger hold a call past the function's timeout", async () => {
  const args = ["--inspect", "--inspect-port", 0]
  const code =
    "module.exports = async ({ request }) => { if (request.query.stop) debugger; return { status: 200, body: 'on' } }"
  const dev = await startDev(
    project(nodeFunction("f", code, { functionTimeout: 1 }), nodeFunction("g", probe(), { functionTimeout: 1 })),
    { args }
  )
  await dev.call("/f")
  const [, address] = await dev.printed(/\[f\] Debugger listening on (ws:\/\/127\.0\.0\.1\S+)/)
  const socket = new WebSocket(address)
  onTestFinished(() => socket.terminate())
  const hears = (text: string) =>
    new Promise((resolve) => socket.on("message", (data) => String(data).startsWith(text) && resolve(text)))
  await once(socket, "open")
  socket.send(JSON.stringify({ id: 1, method: "Debugger.enable" }))
  await hears('{"id":1')
  const paused = hears('{"method":"Debugger.paused"')
  const call = dev.call("/f?stop=1")
  await paused
  expect((await dev.call("/g?ms=1200")).status).toBe(200)
  socket.send(JSON.stringify({ id: 2, method: "Debugger.resume" }))
  expect(await call).toEqual({ status: 200, body: "on" })
})

const refusal = async (args: ReadonlyArray<string | number>, env = {}) => {
  const tmp = tempFolder()
  const cwd = tempFolder(project(nodeFunction("f", probe())))
  const ports = { EFFISSION_PORT: "0", EFFISSION_ADMIN_PORT: "0" }
  const { code, both } = await runCommand(["dev", ...args], { cwd, env: { TMPDIR: tmp, ...ports, ...env } })
  expect([code, readdirSync(tmp)]).toEqual([1, []])
  expect(both).toMatch(/^effission: .*\n$/)
  return both
}

it.each(["--port", "--admin-port"])("a %s in use is one line", async (flag) => {
  const server = createServer().listen(0, "127.0.0.1")
  onTestFinished(() => void server.close())
  await once(server, "listening")
  const { port } = server.address()
  expect(await refusal([flag, port])).toMatch(new RegExp(`${port}.*\\(${flag}\\).*in use`))
})

it("a missing folder is one line", async () => {
  expect(await refusal(["nowhere"])).toContain("nowhere")
  expect(await refusal([], { TMPDIR: `${tempFolder()}/gone` })).toContain("gone")
})
