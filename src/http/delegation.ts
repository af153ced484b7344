import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { LinkDown } from "../services/ExecutorLink.js"
import { Lending } from "../services/Lending.js"

const decoder = new TextDecoder()

/** Takes a router's WebSocket, and lends slots over it. Whoever mounts it authenticates the request. */
export const delegationApp: HttpApp.Default<never, Lending | Scope.Scope> = Effect.gen(function* () {
  const lending = yield* Lending
  const socket = yield* HttpServerRequest.upgrade
  const write = yield* socket.writer
  yield* lending.serve({
    send: (text) => Effect.ignore(write(text)),
    listen: (receive) =>
      socket
        .runRaw((data) => receive(typeof data === "string" ? data : decoder.decode(data)))
        .pipe(
          Effect.match({ onSuccess: () => "the connection closed", onFailure: (error) => error.message }),
          Effect.flatMap((message) => new LinkDown({ message }))
        )
  })
  return HttpServerResponse.empty()
}).pipe(
  Effect.catchTag("RequestError", () =>
    HttpServerResponse.text("this path takes a router's WebSocket\n", {
      status: 426,
      headers: { upgrade: "websocket" }
    })
  )
)
