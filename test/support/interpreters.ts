import { spawnSync } from "node:child_process"
import { existsSync, readdirSync } from "node:fs"
import type { TestContext } from "vitest"

const DEBIAN_POSTGRES = "/usr/lib/postgresql"

/** Debian keeps the server's programs off the PATH. */
export const postgresProgram = (name: string): string =>
  existsSync(DEBIAN_POSTGRES) ? `${DEBIAN_POSTGRES}/${readdirSync(DEBIAN_POSTGRES).sort().at(-1)}/bin/${name}` : name

const probes = {
  node: { command: [process.execPath, "--version"], install: "Node.js" },
  python: {
    command: ["python3", "-c", "import sys; assert sys.version_info >= (3, 9)"],
    install: "Python 3.9 or later"
  },
  flask: { command: ["python3", "-c", "import flask"], install: "Flask (pip install flask)" },
  fastapi: { command: ["python3", "-c", "import fastapi"], install: "FastAPI (pip install fastapi)" },
  php: {
    command: ["php", "-r", "exit(PHP_VERSION_ID >= 80100 && function_exists('pcntl_fork') ? 0 : 1);"],
    install: "PHP 8.1 or later with pcntl (php-cli)"
  },
  psr7: {
    command: ["php", "-r", "require 'Nyholm/Psr7/autoload.php';"],
    install: "a PSR-7 library on PHP's include path (php-nyholm-psr7)"
  },
  pip: { command: ["python3", "-m", "pip", "--version"], install: "pip" },
  composer: { command: ["composer", "--version", "--no-interaction"], install: "Composer" },
  seaweedfs: { command: ["weed", "version"], install: "SeaweedFS's weed, as an S3 server" },
  postgres: { command: [postgresProgram("initdb"), "--version"], install: "PostgreSQL's server (postgresql)" },
  busybox: { command: ["busybox", "true"], install: "BusyBox" },
  openssl: { command: ["openssl", "version"], install: "openssl" }
} as const

export type Interpreter = keyof typeof probes

const found = new Map<Interpreter, boolean>()

export const isInstalled = (name: Interpreter): boolean => {
  const [program, ...args] = probes[name].command
  if (!found.has(name)) found.set(name, spawnSync(program, args, { stdio: "ignore" }).status === 0)
  return found.get(name) === true
}

/**
 * Call first in a test, with its context: `it("…", (context) => { needs(context, "php"); … })`.
 * Skips the test, with the reason, where something is missing. In CI it fails instead, so that no skip goes unseen.
 */
export const needs = (context: Pick<TestContext, "skip">, ...names: ReadonlyArray<Interpreter>): void => {
  const missing = names.filter((name) => !isInstalled(name))
  if (missing.length === 0) return
  const reason = `needs ${missing.map((name) => probes[name].install).join(" and ")}`
  if (process.env["CI"]) throw new Error(`This test ${reason}`)
  context.skip(reason)
}
