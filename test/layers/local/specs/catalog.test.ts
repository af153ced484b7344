import { appendFileSync, existsSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { tempFolder, writeFiles } from "../../../support/folder.js"
import { environment, fissionFunction, trigger } from "../../../support/manifests.js"
import { until } from "../../../support/until.js"
import { openCatalog, packedFunction, projectOf, unzip } from "./support.js"

const names = (catalog, kind) => [...catalog.list(kind)].map(({ metadata }) => metadata.name).sort()
const changed = (changes) => changes.map(({ ref, after }) => `${after ? "" : "-"}${ref.kind} ${ref.name}`)

/** Real sleeps on a time that moves only when told to, so that no wait for a save's end runs out on a slow machine. */
const heldClock = () => {
  const real = Clock.make()
  const state = { now: 0, sleeps: 0 }
  const clock = Object.assign(Object.create(real), {
    currentTimeMillis: Effect.sync(() => state.now),
    sleep: (duration) => Effect.tap(real.sleep(duration), () => void state.sleeps++)
  })
  const looks = (count) => {
    const goal = state.sleeps + count
    return until("the files were looked at", () => state.sleeps >= goal)
  }
  return { clock, looks, advance: (millis) => (state.now += millis) }
}

describe("PATH", () => {
  it("is a spec folder, read at any depth, or its parent", async () => {
    const root = tempFolder({
      "a.js": "a",
      ...projectOf(["a.js"]),
      "specs/deep/er/g.yml": [fissionFunction("g", {}, { namespace: "team", uid: "own" }), { kind: "Service" }],
      "specs/.specignore": "drafts/\n",
      "specs/drafts/h.yaml": [fissionFunction("h")],
      "specs/node_modules/i.yaml": [fissionFunction("i")],
      "specs/.#f.yaml": "{"
    })
    for (const path of [root, join(root, "specs")]) {
      const { catalog, project, get, code, problems } = await openCatalog(path)
      expect(names(catalog, "Function")).toEqual(["f", "g"])
      expect([...catalog.namespaces()].sort()).toEqual(["default", "team"])
      expect(get("Function", "g", "team").metadata.uid).toBe("own")
      expect([project.root, String(code()), [...project.ignoredKinds()]]).toEqual([root, "a", [["Service", 1]]])
      expect(problems()).toEqual([])
    }
  })

  it.each([
    ["My [first]_Fn.mjs", "", "my-first-fn", "node", ""],
    ["é.py", "", "e", "python", ""],
    ["page.php", "<?php echo 1;", "page", "php", "page.php"],
    ["api.php", "<?php\nfunction handler($context) {}", "api", "php", "api.php::handler"]
  ])("is one function file: %s", async (file, text, name, runtime, functionName) => {
    const { get, code, problems } = await openCatalog(join(tempFolder({ [file]: text }), file))
    expect(get("Function", name).spec).toMatchObject({ environment: { name: runtime }, package: { functionName } })
    expect(get("Environment", runtime).spec.runtime.image).toContain(runtime)
    expect(get("HTTPTrigger", name).spec.relativeurl).toBe("/")
    expect([String(code(name)), problems()]).toEqual([text, []])
  })

  it("may be empty at first, and become a project", async () => {
    const root = tempFolder()
    const { code, problems } = await openCatalog(root)
    expect(problems()).toEqual([expect.stringContaining("no *.yaml or *.yml file is here")])
    writeFiles(root, { "a.js": "a", ...projectOf(["a.js"]) })
    await until("the function is packed", () => String(code()) === "a")
    expect(problems()).toEqual([])
  })

  it("that is missing or of another type is one line", async () => {
    const root = tempFolder({ "a.go": "" })
    await expect(openCatalog(join(root, "nope"))).rejects.toThrow(/nope: no such file or folder$/)
    await expect(openCatalog(join(root, "a.go"))).rejects.toThrow(/a.go is no spec folder, spec file or function file/)
  })
})

describe("a spec folder", () => {
  it("serves the first of two objects with one name, and refuses a file that is too large", async () => {
    const files = { "a.yaml": [trigger("t")], "b.yaml": [trigger("t", { host: "b" })], "c.yaml": "#".repeat(1025) }
    const root = tempFolder(Object.fromEntries(Object.entries(files).map(([name, it]) => [`specs/${name}`, it])))
    const { get, problems } = await openCatalog(root, { env: { EFFISSION_SPEC_FILE_MAX: "1KiB" } })
    expect(get("HTTPTrigger", "t").spec.host).toBe("")
    expect(problems()).toEqual([
      "specs/c.yaml: the file has 1025 bytes; --spec-file-max allows 1024",
      "specs/b.yaml:1: HTTPTrigger default/t: defined twice; the one at specs/a.yaml:1 counts"
    ])
  })

  it("gives a router its routes, with the executor's UIDs, and packs nothing", async () => {
    const root = tempFolder(projectOf(["missing.js"]))
    const { catalog, get, problems } = await openCatalog(root, { routesOnly: true })
    expect(["HTTPTrigger", "Package", "Environment"].map((kind) => names(catalog, kind))).toEqual([["f"], [], []])
    expect(get("Function", "f")).toEqual((await openCatalog(root)).get("Function", "f"))
    expect(problems()).toEqual([])
  })
})

describe("reloading", () => {
  it("follows new, edited and deleted files and folders, and namespaces with them", async () => {
    const root = tempFolder({ "src/a.js": "a", ...projectOf(["src"]) })
    const { catalog, get, code, changes } = await openCatalog(root)
    writeFiles(root, { "specs/new/g.yaml": [fissionFunction("g", {}, { namespace: "team" })] })
    await until("the namespace is there", () => catalog.namespaces().has("team"))
    writeFiles(root, { "specs/new/g.yaml": [fissionFunction("g", { concurrency: 2 }, { namespace: "team" })] })
    await until("the edit is in", () => get("Function", "g", "team").metadata.generation === 2)
    writeFiles(root, { "src/new/deep/b.js": "b" })
    await until("the file is packed", async () => (await unzip(code()))["src/new/deep/b.js"] === "b")
    rmSync(join(root, "specs/new"), { recursive: true })
    await until("the namespace is gone", () => !catalog.namespaces().has("team"))
    expect(changed(changes)).toEqual(["Function g", "Function g", "Package f", "-Function g"])
  })

  it("finds an edit deep in node_modules, and in a folder that was replaced", async () => {
    const deep = "src/node_modules/a/lib/deep/x.js"
    const root = tempFolder({ [deep]: "1", ...projectOf(["src"]) })
    const { code } = await openCatalog(root)
    writeFiles(root, { [deep]: "2" })
    await until("it is packed", async () => (await unzip(code()))[deep] === "2")
    rmSync(join(root, "src"), { recursive: true })
    writeFiles(root, { [deep]: "3" })
    await until("it is packed again", async () => (await unzip(code()))[deep] === "3")
  })

  it("changes nothing for a save of the same content, or for an editor's swap file", async () => {
    const files = { "src/a.js": "a", ...projectOf(["src"]) }
    const root = tempFolder(files)
    const { get, changes } = await openCatalog(root)
    writeFiles(root, { ...files, "src/.a.js.swp": "x", "specs/last.yaml": [trigger("last")] })
    await until("all was read", () => get("HTTPTrigger", "last"))
    expect(changed(changes)).toEqual(["HTTPTrigger last"])
  })

  it("publishes no half of a save", async () => {
    const root = tempFolder({ "a.js": "the old code", ...projectOf(["a.js"]) })
    const { clock, looks } = heldClock()
    const { code, changes, problems } = await openCatalog(root, { clock })
    const [script, specs] = [join(root, "a.js"), join(root, "specs/f.yaml")]
    const steps = [
      () => renameSync(script, `${script}~`),
      () => writeFileSync(script, ""),
      () => appendFileSync(script, "the new"),
      () => writeFileSync(specs, ""),
      () => appendFileSync(script, " code"),
      () => writeFiles(root, { "specs/f.yaml": packedFunction("f", ["a.js"]).slice(0, 2) })
    ]
    for (const step of steps) {
      step()
      await looks(4)
      expect([changes, problems()]).toEqual([[], []])
    }
    writeFiles(root, projectOf(["a.js"]))
    await until("the save is in", () => String(code()) === "the new code")
    expect(changed(changes)).toEqual(["Package f"])
  })

  it("keeps the last good objects of a broken file, and lets go of those that were deleted", async () => {
    const root = tempFolder({ "specs/a.yaml": [environment(), trigger("t"), trigger("u")] })
    const { catalog, changes, problems } = await openCatalog(root)
    writeFiles(root, { "specs/a.yaml": "kind: [" })
    await until("the fault is reported", () => problems()[0]?.startsWith("specs/a.yaml:1: bad YAML"))
    expect(changes).toEqual([])
    writeFiles(root, { "specs/a.yaml": [environment("node", { poolsize: "x" }), trigger("t")] })
    await until("the field is reported", () => problems()[0]?.includes("spec.poolsize"))
    expect([changed(changes), names(catalog, "Environment")]).toEqual([["-HTTPTrigger u"], ["node"]])
    writeFiles(root, { "specs/a.yaml": [environment(), trigger("t")] })
    await until("the fault is withdrawn", () => problems().length === 0)
  })

  it("prunes old snapshots but the last built, and leaves nothing when closed", async () => {
    const root = tempFolder({ "a.js": "1", ...projectOf(["a.js"]) })
    const { clock, advance } = heldClock()
    const { get, code, snapshot, close } = await openCatalog(root, { clock })
    const first = snapshot()
    writeFiles(root, { "a.js": "2" })
    await until("the edit is in", () => String(code()) === "2")
    const second = snapshot()
    expect(existsSync(first)).toBe(true)
    rmSync(join(root, "a.js"))
    await until("the build has failed", () => advance(10) && get("Package", "f").status.buildstatus === "failed")
    await until("the first is pruned", () => advance(60_000) && !existsSync(first))
    expect(existsSync(second)).toBe(true)
    await close()
    expect(existsSync(dirname(first))).toBe(false)
  })

  it("packs again when a cleaner has removed the snapshots", async () => {
    const { code, snapshot } = await openCatalog(tempFolder({ "a.js": "1", ...projectOf(["a.js"]) }))
    rmSync(dirname(snapshot()), { recursive: true })
    await until("the snapshot is back", () => String(code()) === "1")
  })
})
