import { describe, expect, it } from "vitest"
import { head, httpPod, rawPod, routesTo, send as sendTo, startRouter } from "./harness.js"

const valuesOf = (rawHeaders, name) => rawHeaders.filter((_, at) => at % 2 && rawHeaders[at - 1].toLowerCase() === name)

describe("what the function sees", () => {
  it("is Fission's headers, and no others that the caller did not send", async () => {
    const { send, port, pod, slots } = await startRouter({ objects: routesTo({ relativeurl: "/u/{userId}/{a-b}" }) })
    const { json, headers } = await send("/u/7/x%2Fy?q=%20", {
      headers: { authorization: "Basic x", "user-agent": "me" }
    })
    expect(json.headers).toEqual({
      host: pod.address,
      authorization: "Basic x",
      "user-agent": "me",
      "x-fission-function-uid": slots.keys[0].uid,
      "x-fission-function-name": "f",
      "x-fission-function-namespace": "default",
      "x-fission-function-resourceversion": "1",
      "x-fission-params-userid": "7",
      "x-fission-params-a-b": "x/y",
      "x-fission-full-url": "/u/7/x%2Fy?q=%20",
      "x-fission-request-id": headers["x-fission-request-id"],
      forwarded: `host="127.0.0.1:${port}";`,
      "x-forwarded-host": `127.0.0.1:${port}`,
      "x-forwarded-for": "127.0.0.1",
      "x-forwarded-proto": "http"
    })
    expect(json.rawHeaders).toEqual(expect.arrayContaining(["X-Fission-Params-Userid", "X-Fission-Params-A-B"]))
    expect(headers["x-fission-request-id"]).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/)
  })

  it("keeps what a proxy in front has said", async () => {
    const { send } = await startRouter()
    const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`
    const given = { "x-forwarded-host": "a.example", "x-forwarded-proto": "https", baggage: "k=v", tracestate: "a=1" }
    const { json, headers } = await send("/", {
      headers: { ...given, traceparent, "x-forwarded-for": ["1.1.1.1", "2.2.2.2"], "x-fission-request-id": "mine" }
    })
    expect(json.headers).toMatchObject({ ...given, "x-forwarded-for": "1.1.1.1, 2.2.2.2, 127.0.0.1" })
    expect(json.headers).not.toHaveProperty("forwarded")
    expect(json.headers.traceparent).toBe(traceparent)
    expect([json.headers["x-fission-request-id"], headers["x-fission-request-id"]]).toEqual(["mine", "mine"])
    expect((await send("/", { headers: { forwarded: "for=a" } })).json.headers).not.toHaveProperty("x-forwarded-host")
  })

  it.each([
    ["a.example", "host=a.example;"],
    ["a.example:81", 'host="a.example:81";'],
    ["[::1]", 'host="[::1]";']
  ])("quotes the host %s in Forwarded only if it must", async (host, expected) => {
    const { send } = await startRouter()
    expect((await send("/", { headers: { host } })).json.headers.forwarded).toBe(expected)
  })

  it("cannot be forged or struck out", async () => {
    const { send } = await startRouter()
    const forged = ["X-Fission-Params-Id", "X_Fission_Params_Id", "x-fission-function-name", "X-Fission_Full_Url"]
    const { json } = await send("/", {
      headers: {
        ...Object.fromEntries(forged.map((name) => [name, "forged"])),
        "x-fission-request-id": "forged id",
        "x-fission-auth-signature": "forged",
        traceparent: "forged",
        "x-fission-timer-name": "kept",
        connection: "X-Fission-Function-Uid, X-Forwarded-For, Host"
      }
    })
    expect(json.rawHeaders.join()).not.toContain("forged")
    expect(json.headers).toMatchObject({ "x-fission-timer-name": "kept", "x-forwarded-for": "127.0.0.1" })
    expect(json.headers).toHaveProperty("x-fission-function-uid")
  })

  it.each([
    ["a%0D%0AX-Evil:%201", "a%0D%0AX-Evil: 1"],
    ["%00%7F", "%00%7F"],
    ["caf%C3%A9%E2%82%AC", "café€"],
    ["%FF", "\ufffd"],
    ["%2541+", "%41+"],
    ["%20a%20b%20", "%20a b%20"]
  ])("keeps the variable %s as text", async (written, expected) => {
    const { send } = await startRouter({ objects: routesTo({ relativeurl: "/{v}" }) })
    const { headers } = (await send(`/${written}`)).json
    expect(Buffer.from(headers["x-fission-params-v"], "latin1").toString()).toBe(expected)
    expect(headers).not.toHaveProperty("x-evil")
  })

  it("has no hop-by-hop header, and every repeated one in order", async () => {
    const { connect } = await startRouter()
    const hops = [
      "Keep-Alive: 1",
      "Proxy-Connection: x",
      "Proxy-Authorization: x",
      "Trailer: x",
      "X-Hop: 1",
      "Upgrade: x"
    ]
    const many = Array.from({ length: 5 }, (_, at) => `M: ${at}`)
    const request = head("GET /", "Connection: close, X-Hop", "TE: gzip, trailers", ...hops, ...many)
    const { headers, rawHeaders } = JSON.parse(/\{.*\}/s.exec(await connect(request).closed)[0])
    for (const hop of [...hops, "Connection:"]) expect(headers).not.toHaveProperty(hop.split(":")[0].toLowerCase())
    expect(headers.te).toBe("trailers")
    expect(valuesOf(rawHeaders, "m")).toEqual(["0", "1", "2", "3", "4"])
  })

  it("includes the last of thousands of headers, byte for byte", async () => {
    let seen
    const { connect } = await startRouter({
      pod: rawPod((socket, text) => (seen = text) && socket.end("HTTP/1.1 204\r\n\r\n"))
    })
    await connect(head("GET /", ...Array(2500).fill("M: 1"), "X-Latin: \xe9")).sees(/204/)
    expect(seen).toContain("M: 1\r\nX-Latin: \xe9\r\n")
  })
})

describe("what the caller sees", () => {
  it("is the function's own status and headers, less the hop-by-hop ones", async () => {
    const fields = [
      "Connection: X-Hop",
      "X-Hop: 1",
      "Keep-Alive: timeout=99",
      "Proxy-Authenticate: x",
      "Upgrade: x",
      "Set-Cookie: a=1",
      "Set-Cookie: b=2",
      "X-Latin: \xe9",
      "X-Fission-Request-ID: forged",
      "Content-Length: 2"
    ]
    const pod = rawPod((socket) => socket.write(`HTTP/1.1 299 Just So\r\n${fields.join("\r\n")}\r\n\r\nok`, "latin1"))
    const { status, statusMessage, headers, text } = await (await startRouter({ pod })).send("/")
    expect([status, statusMessage, text]).toEqual([299, "Just So", "ok"])
    expect(headers).toEqual({
      "set-cookie": ["a=1", "b=2"],
      "x-latin": "\xe9",
      "content-length": "2",
      "x-fission-request-id": expect.stringMatching(/^[\da-f-]{36}$/),
      date: expect.any(String),
      connection: "close"
    })
  })

  it.each([
    ["no body", "Content-Length: 0\r\n\r\n", ""],
    ["a small body", "Content-Length: 1\r\n\r\nx", ""],
    ["a large body", `Content-Length: 5000\r\n\r\n${"x".repeat(5000)}`, ""],
    ["a late body", "Content-Length: 1\r\n\r\n", "x"]
  ])("keeps the bytes of a file's name, with %s", async (_, rest, late) => {
    const field = "Content-Disposition: attachment; filename=caf\xc3\xa9\r\n"
    for (const text of [`${field}${rest}`, rest.replace("\r\n", `\r\n${field}`)]) {
      let socket
      const pod = rawPod((own) => (socket = own).write(`HTTP/1.1 200 OK\r\n${text}`, "latin1"))
      const line = (await startRouter({ pod })).connect(head("GET /"))
      expect(await line.sees(/\r\n\r\n/)).toContain(field)
      socket.write(late)
    }
  })
})

describe("corsConfig", () => {
  const origin = "https://app.example"
  const corsConfig = {
    allowOrigins: [origin],
    allowHeaders: ["X-A", "X-B"],
    exposeHeaders: ["X-C"],
    allowCredentials: true,
    maxAge: "1h30s"
  }
  const generous = () => httpPod((_, response) => response.setHeader("access-control-allow-origin", "*").end("ran"))
  const preflight = (origin, method = "POST") => ({
    method: "OPTIONS",
    headers: { origin, "access-control-request-method": method }
  })

  it("answers a preflight itself, by the route of the method asked about", async () => {
    const { send, slots } = await startRouter({
      objects: routesTo(
        { relativeurl: "/a", corsConfig },
        { relativeurl: "/a", methods: ["PUT"], corsConfig: { allowOrigins: ["*"], allowMethods: ["PUT", "GET"] } }
      )
    })
    expect(await send("/a", preflight(origin))).toMatchObject({
      status: 204,
      headers: {
        "access-control-allow-origin": origin,
        "access-control-allow-methods": "GET, POST",
        "access-control-allow-headers": "X-A, X-B",
        "access-control-allow-credentials": "true",
        "access-control-max-age": "3630",
        vary: "Origin"
      }
    })
    const refused = await send("/a", preflight("https://other.example"))
    expect([refused.status, refused.headers["access-control-allow-origin"]]).toEqual([403, undefined])
    expect((await send("/a", preflight("https://other.example", "PUT"))).headers).toMatchObject({
      "access-control-allow-origin": "*",
      "access-control-allow-methods": "PUT, GET"
    })
    expect(slots.keys).toEqual([])
  })

  it("replaces the function's policy, and covers the router's errors", async () => {
    const objects = routesTo({ relativeurl: "/a", corsConfig }, { relativeurl: "/own", methods: ["OPTIONS"] })
    const { send, pod } = await startRouter({ objects, pod: generous(), env: { ROUTER_ROUND_TRIP_MAX_RETRIES: "1" } })
    const allowed = { "access-control-allow-origin": origin, "access-control-expose-headers": "X-C", vary: "Origin" }
    expect(await send("/a", { headers: { origin } })).toMatchObject({ text: "ran", headers: allowed })
    const other = await send("/a", { headers: { origin: "https://other.example" } })
    expect(other.headers).not.toHaveProperty("access-control-allow-origin")
    expect(await send("/own", preflight(origin))).toMatchObject({
      text: "ran",
      headers: { "access-control-allow-origin": "*" }
    })
    pod.stop()
    expect(await send("/a", { headers: { origin } })).toMatchObject({ status: 502, headers: allowed })
  })
})

describe("what browsers are told", () => {
  const preflight = { method: "OPTIONS", headers: { origin: "https://a", "access-control-request-method": "GET" } }
  const own = { "x-content-type-options": "nosniff", vary: "Origin" }

  it("marks the router's own answers, and refuses preflights to them", async () => {
    const { send, internalPort, slots } = await startRouter({ objects: routesTo({ relativeurl: "/a" }) })
    for (const path of ["/", "/_version", "/router-healthz", "/readyz"]) {
      expect(await send(path)).toMatchObject({ status: 200, headers: own })
      expect(await send(path, preflight)).toMatchObject({ status: 403, headers: own })
    }
    expect(await send("/none")).toMatchObject({ status: 404, headers: own })
    expect(await sendTo(internalPort, "/fission-function/f", preflight)).toMatchObject({ status: 403, headers: own })
    expect(slots.keys).toEqual([])
  })

  it.each([
    [{}, undefined],
    [{ EFFISSION_NOSNIFF: "true" }, "nosniff"]
  ])("with %j gives a function's response %s, once", async (env, value) => {
    const pod = httpPod(({ headers }, response) =>
      response.writeHead(200, headers.own ? { "X-Content-Type-Options": "nosniff" } : {}).end()
    )
    const { send } = await startRouter({ objects: routesTo({ relativeurl: "/a" }), pod, env })
    const { headers } = await send("/a")
    expect([headers["x-content-type-options"], headers.vary]).toEqual([value, undefined])
    expect((await send("/a", { headers: { own: "1" } })).headers["x-content-type-options"]).toBe("nosniff")
  })
})

it("tells `fission function test` which value turns its route on, whether or not the function exists", async () => {
  const { send } = await startRouter({ objects: routesTo({ relativeurl: "/a" }) })
  for (const name of ["f", "none"]) {
    const { status, json } = await send(`/fission-function/${name}`)
    expect([status, json.reason]).toEqual([404, "route_not_found"])
    expect(json.message).toContain("router.publicFunctionRoutes=true")
  }
  expect((await send("/other")).json).not.toHaveProperty("message")
})
