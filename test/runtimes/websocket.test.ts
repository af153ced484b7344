import { once } from "node:events"
import { describe, expect, it } from "vitest"
import { eventually, serve } from "./harness.js"

const node = `module.exports = (ws, clients) =>
  ws.on("message", (data, binary) => {
    if (String(data) === "count") ws.send(String(clients.size))
    else for (const client of clients) client.send(data, { binary })
  })`

const python = `
def main(ws, clients):
    while (message := ws.receive()) is not None:
        if message == "count": ws.send(str(len(clients)))
        else:
            for client in list(clients): client.send(message)
`

describe.for([
  { language: "node", code: node },
  { language: "python", code: python },
  { language: "flask", code: python }
] as const)("a (ws, clients) function in $language", ({ code, language }) => {
  it("exchanges messages of every size and kind, and sees clients come and go", async (context) => {
    const { call, child, ended, webSocket } = await serve(context, language, code)
    const [a, b] = [await webSocket(), await webSocket("/any/path")]
    const messages = ["", "é", "x".repeat(126), "y".repeat(70_000), Buffer.from([0, 255])]
    for (const message of messages) a.ws.send(message)
    a.ws.send("in ", { fin: false })
    a.ws.ping()
    a.ws.send("parts")
    await once(a.ws, "pong")
    for (const client of [a, b]) await eventually(() => expect(client.messages).toEqual([...messages, "in parts"]))

    b.ws.close(1000)
    expect(await b.closed).toBe(1000)
    await eventually(() => {
      a.ws.send("count")
      expect(a.messages.at(-1)).toBe("1")
    })
    expect((await call()).status).toBeGreaterThanOrEqual(400)

    child.kill("SIGTERM")
    expect(await a.closed).toBe(1001)
    expect(await ended).toBe(0)
  })

  it("closes a socket that breaks the protocol", async (context) => {
    const { webSocket } = await serve(context, language, code)
    const [unmasked, notText] = [await webSocket(), await webSocket()]
    unmasked.ws.send("a", { mask: false })
    notText.ws.send(Buffer.from([255]), { binary: false })
    expect([await unmasked.closed, await notText.closed]).toEqual([1002, 1007])
  })
})
