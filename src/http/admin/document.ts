import { createHash } from "node:crypto"
import { readFile } from "node:fs/promises"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"

/** Found through the package's own name, which is right from the bundle, from dist/lib and from the source. */
const built = (name: string): Promise<string> =>
  readFile(join(dirname(createRequire(import.meta.url).resolve("effission/package.json")), "dist/page", name), "utf8")

const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`

const documentOf = (script: string, style: string): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.text(
    `<!doctype html><html lang="en"><meta charset="utf-8"><title>effission</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>${style}</style>
<body><noscript>This page needs JavaScript. Its figures are at <a href="status">/status</a>.</noscript>
<script type="module">${script}</script></body></html>`,
    {
      contentType: "text/html; charset=utf-8",
      headers: {
        "content-security-policy": [
          "default-src 'none'",
          `script-src ${hashOf(script)}`,
          `style-src ${hashOf(style)}`,
          "connect-src 'self'",
          "img-src data:",
          "base-uri 'none'",
          "form-action 'none'",
          "frame-ancestors 'none'",
          "require-trusted-types-for 'script'"
        ].join("; ")
      }
    }
  )

/** The live page as one document that loads nothing else. It is read when asked for, so it costs an idle process nothing. */
export const pageDocument: Effect.Effect<HttpServerResponse.HttpServerResponse> = Effect.tryPromise(async () =>
  documentOf(await built("main.js"), await built("main.css"))
).pipe(
  Effect.orElseSucceed(() =>
    HttpServerResponse.text("this build of effission lacks dist/page; /status has the same figures\n", { status: 500 })
  )
)
