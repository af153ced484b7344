import { randomBytes } from "node:crypto"
import { expect, it } from "vitest"
import { freePort, runCommand } from "../../support/command.js"
import { tempFolder, writeFiles } from "../../support/folder.js"
import { fakeCluster } from "./support.js"

const project = (...functions) => ({
  "f.js": "export default () => 'hello'",
  "effission.yaml": `name: shop\nfunctions:\n${functions.map((it) => `  ${it}\n`).join("")}`
})
const secretive = (name) => `${name}: { handler: f.js, secrets: [KEY] }`

it("names the switch of a store that is off", async () => {
  const folder = tempFolder({ ...project("a: { handler: f.js, include: [blob] }"), blob: randomBytes(2 ** 20) })
  const cluster = await fakeCluster()
  const { code, stderr } = await cluster.run(folder, "deploy")
  expect([code, cluster.writes()]).toEqual([1, []])
  expect(stderr).toMatch(/Package a has 1\.0 MiB, .* --set store\.enabled=true/)
})

it("names the switch of a worker that an asynchronous route needs", async () => {
  const cluster = await fakeCluster()
  const { code, stderr } = await cluster.run(tempFolder(project("a: { handler: f.js, async: true }")), "deploy")
  expect([code, cluster.writes()]).toEqual([1, []])
  expect(stderr).toMatch(/HTTPTrigger a is asynchronous, .* --set worker\.enabled=true/)
})

it("deploys and destroys a timer, and names the switch that it waits for", async () => {
  const [cluster, folder] = [await fakeCluster(), tempFolder(project("a: { handler: f.js, schedule: '@daily' }"))]
  const { code, stderr } = await cluster.run(folder, "deploy")
  expect([code, cluster.named("TimeTrigger", "a").spec.cron]).toEqual([0, "@daily"])
  expect(stderr).toMatch(/^effission\.yaml:3: warning: TimeTrigger default\/a: .* --set timers\.enabled=true/)
  await cluster.run(folder, "destroy")
  expect(cluster.names()).toEqual([])
})

it("takes secrets from standard input, shows no value, and keeps one that is in use", async () => {
  const [cluster, folder] = [await fakeCluster(), tempFolder({ ...project(secretive("a")), ".env": "KEY=local" })]
  const valueOf = (name) => Buffer.from(cluster.named("Secret", `${name}-secrets`).data.KEY, "base64").toString()
  const lacking = await cluster.run(folder, "deploy")
  expect(lacking.stderr).toMatch(/^effission\.yaml:3: error: .* effission secret set KEY/)

  const set = (input, ...args) => cluster.start(folder, ["secret", "set", ...args], { input }).ended
  expect((await set("x", "KEYS")).stderr).toContain("did you mean KEY?")
  expect((await set("", "KEY=hunter2")).both).toMatch(/^effission: a value is read from standard input[^=]*$/)
  expect((await set(Buffer.of(0x61, 0xff, 0x80), "KEY")).stderr).toContain("no UTF-8 text")
  await set("\uFEFF# as Notepad saves it\r\nKEY='one two'\r\nOTHER=1\r\n")
  expect(valueOf("a")).toBe("one two")
  const said = await set("hünter2\r\n", "KEY")
  expect([valueOf("a"), said.both]).toEqual(["hünter2", "set KEY in Secret default/a-secrets\n"])

  // A new function gets the cluster's value, which a file never replaces.
  writeFiles(folder, project(secretive("a"), secretive("b")))
  expect((await cluster.run(folder, "deploy", "--secrets-from", ".env")).code).toBe(0)
  expect(["a", "b"].map(valueOf)).toEqual(["hünter2", "hünter2"])
  expect((await cluster.run(folder, "secret", "list")).stdout).toBe(
    "NAME  SECRET     STATE\nKEY   a-secrets  set\nKEY   b-secrets  set\n"
  )

  expect((await cluster.run(folder, "secret", "remove", "KEY")).stderr).toContain("a, b would stop serving")
  expect((await cluster.run(folder, "destroy")).stdout).toContain("stay until effission secret remove: KEY")
  await cluster.run(folder, "secret", "remove", "KEY")
  expect(cluster.names()).toEqual([])
})

it("refuses a project with an error before it asks the cluster", async () => {
  const [cluster, folder] = [
    await fakeCluster(),
    tempFolder({ ...project("a: { handler: f.js }"), "f.js": "\nexport default (" })
  ]
  const { code, stderr } = await cluster.run(folder, "deploy")
  expect([code, cluster.api.requests, stderr]).toEqual([1, [], expect.stringContaining("f.js:2")])
})

it("sets no value that is too long, or that another project's function reads", async () => {
  const [cluster, folder] = [await fakeCluster(), tempFolder({ ...project(secretive("a")), ".env": "KEY=ours" })]
  await cluster.run(folder, "deploy", "--secrets-from", ".env")
  writeFiles(folder, { ".env": "KEY=theirs", long: `KEY=${"x".repeat(2 ** 17 + 1)}` })
  for (const [args, message] of [
    [["set", "--from-file", "long"], "KEY has over 128 KiB"],
    [["set", "--from-file", ".env", "--project", "other"], "Function a of the project shop"],
    [["remove", "KEY", "--force", "--project", "other"], "Function a of the project shop"]
  ]) {
    const { stderr } = await cluster.run(folder, "secret", ...args)
    expect([cluster.writes(), stderr]).toEqual([[], expect.stringContaining(message)])
  }
})

it("prefers ~/.kube/config to the cluster of the pod that it runs in", async () => {
  const cluster = await fakeCluster()
  const pod = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: `${await freePort()}` }
  const env = { ...pod, KUBECONFIG: "", HOME: cluster.home }
  const { stdout } = await cluster.start(tempFolder(project(secretive("a"))), ["secret", "list"], { env }).ended
  expect(stdout).toContain("not set")
})

it.each(["status", "invoke"])("%s does not ask dev when it is given a kubeconfig", async (command) => {
  const { stderr } = await runCommand([command, "a", "--kubeconfig", "other", "--url", await freePort()])
  expect(stderr).toBe("effission: --kubeconfig needs --cluster or --namespace\n")
})
