// Words a failure to load as "file:line: message".
import { spawnSync } from "node:child_process"
import { dirname, sep } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { LoadError } from "./entrypoint.js"

const runtimeFile = fileURLToPath(import.meta.url)
const places = /^(?:\s+at (?:.*\(|async )?)?((?:file:\/\/)?\/.*?):(\d+)(?::\d+\)?)?$/gm

const firstPlace = (stack: string): string | undefined => {
  for (const [, path = "", line] of stack.matchAll(places)) {
    const file = path.startsWith("file:") ? fileURLToPath(path) : path
    if (file !== runtimeFile) return `${file}:${line}`
  }
  return undefined
}

/**
 * Node tells where an ES module's syntax error is only when it dies of it. The second import cannot be linked,
 * so none of the function's code runs in the child.
 */
const syntaxErrorPlace = (file: string): string | undefined => {
  const probe = `import ${JSON.stringify(pathToFileURL(file).href)}; import { none } from "data:text/javascript,"`
  const child = spawnSync(process.execPath, ["--input-type=module", "-e", probe], { encoding: "utf8", timeout: 10_000 })
  const place = firstPlace(child.stderr ?? "")
  return place?.includes("[eval") ? undefined : place
}

const describe = (error: Error): string => {
  const missing = /^Cannot find (?:module|package) '([^./][^']*)'/.exec(error.message)?.[1]
  if (missing === undefined) return `${error.name}: ${error.message.replace(/\nRequire stack:[^]*/, "")}`
  const name = missing.split("/", missing.startsWith("@") ? 2 : 1).join("/")
  return `missing dependency "${name}": run \`npm install ${name}\`, and ship node_modules in the package`
}

/** `root` is the package's folder, which is left out of paths. */
export const explain = (error: unknown, file: string, root = dirname(file)): string => {
  if (error instanceof LoadError) return error.message
  const place =
    error instanceof Error
      ? (firstPlace(error.stack ?? "") ??
        / imported from (.*)/.exec(error.message)?.[1] ??
        (error instanceof SyntaxError ? syntaxErrorPlace(file) : undefined))
      : undefined
  const text = `${place ?? file}: ${error instanceof Error ? describe(error) : `threw ${String(error)}`}`
  return text.replaceAll(root + sep, "")
}
