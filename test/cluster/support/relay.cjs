// Runs in a pod. It stores archives for fetchers, and passes on the calls of tests that run outside the cluster.
const http = require("node:http")
const { pipeline } = require("node:stream")
const { buffer } = require("node:stream/consumers")

const files = new Map()

const relay = (request, response, origin) => {
  const { method, url: path, headers } = request
  const outgoing = http.request(origin, { method, path, headers, agent: false }, (answer) =>
    pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {})
  )
  outgoing.on("error", (error) => response.writeHead(599).end(error.message))
  request.pipe(outgoing)
}

http
  .createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    if (request.headers["x-relay-to"]) return relay(request, response, request.headers["x-relay-to"])
    if (request.method === "PUT") files.set(request.url, await buffer(request))
    response.writeHead(files.has(request.url) ? 200 : 404).end(request.method === "PUT" ? "" : files.get(request.url))
  })
  .listen(8000)
