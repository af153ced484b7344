/** The objects that serve one function file, for a file given on its own and for `init`. */
import { extname, parse } from "node:path"

export type Language = "node" | "python" | "php"

const LANGUAGES = new Map<string, Language>([
  [".js", "node"],
  [".mjs", "node"],
  [".cjs", "node"],
  [".py", "python"],
  [".php", "php"]
])

export const FUNCTION_EXTENSIONS = [...LANGUAGES.keys()]

export const languageOf = (file: string): Language | undefined => LANGUAGES.get(extname(file).toLowerCase())

/** The file's name, bent into one that Kubernetes takes. */
export const functionNameOf = (file: string): string =>
  parse(file)
    .name.normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63)
    .replace(/^-|-$/g, "") || "function"

export interface Starter {
  readonly name: string
  readonly language: Language
  readonly include: string
  readonly entrypoint: string
  readonly route: string
  readonly methods: ReadonlyArray<string>
}

/** PHP has two kinds of function, and only the entry point tells them apart. */
export const entrypointOf = (language: Language, file: string, code: string): string =>
  language !== "php" ? "" : /^[ \t]*(<\?php +)?function\s+handler\s*\(/im.test(code) ? `${file}::handler` : file

export const starterManifests = ({ name, language, include, entrypoint, route, methods }: Starter) => {
  const object = (kind: string, objectName: string, spec: object) => ({
    apiVersion: "fission.io/v1",
    kind,
    metadata: { name: objectName, namespace: "default" },
    spec
  })
  const environment = { name: language, namespace: "default" }
  return {
    environment: object("Environment", language, {
      version: 3,
      poolsize: 2,
      runtime: { image: `effission-${language}` }
    }),
    own: [
      { kind: "ArchiveUploadSpec", name, include: [include] },
      {
        ...object("Package", name, { environment, deployment: { type: "url", url: `archive://${name}` } }),
        status: { buildstatus: "none" }
      },
      object("Function", name, {
        environment,
        package: { packageref: { name, namespace: "default" }, ...(entrypoint && { functionName: entrypoint }) },
        InvokeStrategy: { StrategyType: "execution", ExecutionStrategy: { ExecutorType: "poolmgr" } }
      }),
      object("HTTPTrigger", name, { relativeurl: route, methods, functionref: { type: "name", name } })
    ]
  }
}
