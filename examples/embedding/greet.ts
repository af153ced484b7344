import { Context, Effect } from "effect"
import { Functions, Router } from "effission"

export class Greeter extends Context.Tag("example/Greeter")<Greeter, { readonly word: string }>() {}

/** A function that is an Effect, and uses a service of the host. At most two calls run at once. */
export const registerGreet = Effect.flatMap(Functions, (functions) =>
  functions.register({
    name: "greet",
    route: { relativeurl: "/greet" },
    limits: { concurrency: 2, functionTimeout: 5 },
    handler: (request) =>
      Effect.map(Greeter, ({ word }) => {
        const name = new URL(request.url, "http://function").searchParams.get("name") ?? "stranger"
        return { headers: { "content-type": "text/plain" }, body: `${word}, ${name}!\n` }
      })
  })
)

/** Calls it with no listener. Each way that can fail is a type. */
export const greetOrApologize = (name: string) =>
  Effect.flatMap(Router, (router) => router.invoke("greet", { path: `/?name=${encodeURIComponent(name)}` })).pipe(
    Effect.map((answer) => answer.text),
    Effect.catchTags({
      CapacityExceeded: () => Effect.succeed("Too busy, sorry.\n"),
      SpecializationFailed: (error) => Effect.succeed(`Out of order: ${error.message}\n`)
    })
  )
