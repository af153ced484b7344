import { describe, expect, it } from "vitest"
import { readSpecFile } from "../../../src/domain/specs/specFile.js"
import { describeProblem } from "../../../src/domain/observe/status.js"

const CLEAN = `apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello
  annotations:
    note: café
spec:
  environment:
    name: node
  concurrency: 5
`
const read = (content, sizeMax = 2 ** 20) => {
  const steps = readSpecFile("a.yaml", Buffer.from(content), sizeMax)
  for (let count = 0; ; count++) {
    const { done, value } = steps.next()
    if (done) return { ...value, steps: count }
  }
}
const objects = (content) => read(content).objects.map(({ value }) => value)
const problems = (content, sizeMax?) => read(content, sizeMax).problems.map(describeProblem)
const utf16 = (text) => Buffer.from(text, "utf16le")
const listOf = (kind, item) => `kind: ${kind}\nitems:\n- ${item.trim().replaceAll("\n", "\n  ")}\n`

describe("a spec file", () => {
  it.each(
    Object.entries({
      CRLF: CLEAN.replaceAll("\n", "\r\n"),
      CR: CLEAN.replaceAll("\n", "\r"),
      "a byte-order mark": `\uFEFF${CLEAN}`,
      "a mark in the middle": `# first part\n---\n\uFEFF${CLEAN}`,
      "UTF-16": utf16(`\uFEFF${CLEAN}`),
      "big-endian UTF-16": utf16(`\uFEFF${CLEAN}`).swap16(),
      "UTF-16 with no mark": utf16(CLEAN),
      "comments and empty documents": `# a\n---\n---\n# b\n${CLEAN}...\n---\n`,
      "a List": listOf("List", CLEAN),
      "a FunctionList": listOf("FunctionList", CLEAN.replace("kind: Function\n", "")),
      "capital keys": CLEAN.replace(/^( *)([aksme])/gm, (_, indent, first) => indent + first.toUpperCase()),
      "a merge key": CLEAN.replace("  concurrency: 5", "  <<: { concurrency: 5, environment: { name: other } }"),
      "other kinds": `kind: Service\n---\napiVersion: pkg.example/v1\nkind: Function\n---\n${CLEAN}`
    })
  )("with %s gives what a clean one gives", (_name, content) => {
    expect(objects(content)).toEqual(objects(CLEAN))
    expect(objects(content)).toHaveLength(1)
    expect(problems(content)).toEqual([])
  })

  it("in Windows-1252 is read, with a warning", () => {
    expect(objects(Buffer.from(CLEAN, "latin1"))).toEqual(objects(CLEAN))
    expect(problems(Buffer.from(CLEAN, "latin1"))).toEqual([expect.stringContaining("not UTF-8")])
    const signs = Buffer.from("kind: ConfigMap\nmetadata: { name: a }\ndata: { a: \x93\x80\x94 }", "latin1")
    expect(objects(signs)[0].data).toEqual({ a: "“€”" })
  })

  it("keeps the spelling of unquoted text, and reads numbers and booleans as Go does", () => {
    const data = "{ a: 1.10, b: 007, c: no, d: 2024-01-02, e: 12345678901234567890, f: 1e3, 1.0: ~, __proto__: x }"
    const [map, env] = objects(
      `kind: ConfigMap\nmetadata: { name: 010 }\ndata: ${data}\n---\nkind: Environment\nmetadata: { name: e }\n` +
        "spec: { keeparchive: yes, runtime: { podspec: { defaultMode: 0644, hostIPC: off, args: [1.50] } } }"
    )
    expect(map.metadata.name).toBe("010")
    expect(JSON.stringify(map.data)).toBe(
      '{"a":"1.10","b":"007","c":"no","d":"2024-01-02","e":"12345678901234567890","f":"1e3","1.0":"","__proto__":"x"}'
    )
    expect(env.spec.keeparchive).toBe(true)
    expect(env.spec.runtime.podspec).toEqual({ defaultMode: 420, hostIPC: false, args: ["1.50"] })
  })

  it.each([
    [
      CLEAN.replace("5", "five"),
      'a.yaml:10: Function default/hello: spec.concurrency must be a whole number, not "five"'
    ],
    [listOf("List", CLEAN.replace("5", "[]")), "a.yaml:12: Function default/hello: spec.concurrency must be"],
    [CLEAN.replace("  concurrency", "\tconcurrency"), "a.yaml:10: bad YAML: Tabs are not allowed"],
    [
      CLEAN.replace("  concurrency", "\u00a0\u00a0concurrency"),
      "a.yaml:10: bad YAML: the line is indented with no-break"
    ],
    [CLEAN + CLEAN, 'a.yaml:11: bad YAML: the key "apiVersion" appears twice'],
    [CLEAN.replace("5", "{{ .Values.n }}"), "a.yaml:10: bad YAML: a key must be text"],
    [CLEAN.replace("5", "*.js"), "a.yaml:10: bad YAML: *.js names no anchor"],
    [CLEAN.replace("kind: Function\n", ""), "a.yaml:1: the document has no kind"],
    [
      CLEAN.replace("Function", "function"),
      'a.yaml:2: function default/hello: kind "function" is unknown; did you mean'
    ],
    [CLEAN.replace("/v1", "/v2"), "a.yaml:1: Function default/hello: apiVersion must be fission.io/v1"],
    ["kind: ArchiveUploadSpec\nname: a\n", "a.yaml:1: ArchiveUploadSpec a: include is missing"],
    ["a: &a [*a]\n", "a.yaml:1: bad YAML: *a names no anchor"],
    ["PK\u0003\u0004\0\0", "a.yaml: the file is binary"]
  ])("names the line and the cause of fault %#", (content, start) => {
    expect(problems(content).map((text) => text.slice(0, start.length))).toEqual([start])
    expect(objects(content)).toEqual([])
  })

  it.each([
    [CLEAN.replace("kind: ", "kind:\u00a0"), "no-break space"],
    [CLEAN.replace("kind: ", "kind:"), "a colon needs a space"],
    ["```yaml\n" + CLEAN, "Markdown fence"],
    [`<<<<<<< HEAD\n${CLEAN}`, "merge conflict"],
    ...["Fuction", "Function.", "Ｆｕｎｃｔｉｏｎ"].map((kind) => [
      CLEAN.replace("Function", kind),
      "did you mean Function?"
    ])
  ])("names the slip behind fault %#", (content, cause) => {
    expect(problems(content)).toEqual([expect.stringContaining(cause)])
  })

  it.each(["Service", "Namespace", "Pod", "ServiceAccount", "Event", "Endpoints", "LimitRange"])(
    "takes a %s for no slip",
    (kind) => expect(read(`apiVersion: v1\nkind: ${kind}`)).toMatchObject({ problems: [], others: [{ kind }] })
  )

  it("keeps the documents beside a faulty one, and quotes no line of it", () => {
    const content = `kind: Secret\nstringData: { pass: "hunter2\n---\n${CLEAN}`
    expect(objects(content)).toEqual(objects(CLEAN))
    expect(problems(content)).toEqual([expect.not.stringContaining("hunter2")])
  })

  it("bounds what aliases expand to, and not how many there are", () => {
    const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")
    expect(problems(`a0: &a0 x\n${bomb}`)).toEqual([expect.stringContaining("aliases expand beyond")])
    const many = Array.from({ length: 500 }, (_, n) => `- { kind: ConfigMap, metadata: { name: c${n} }, data: *d }`)
    expect(objects(`kind: List\nshared: &d { a: b }\nitems:\n${many.join("\n")}`)).toHaveLength(500)
  })

  it.each([
    `a: ${"[".repeat(2 ** 20)}${"]".repeat(2 ** 20)}`,
    "- ".repeat(2 ** 20),
    `a0: &a0 x\n${Array.from({ length: 200 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`).join("\n")}`
  ])("refuses deep nesting %#", (content) => {
    expect(problems(content)).toEqual([expect.stringContaining("bad YAML: values are nested too deeply")])
  })

  it("may be nested a hundred deep", () => {
    expect(problems(`kind: Other\na: ${"[".repeat(99)}1${"]".repeat(99)}`)).toEqual([])
  })

  it.each([
    [`a: [${"1,".repeat(300_000)}]`, "the document has too many values"],
    [`a: &a [${"1,".repeat(1000)}]\nb: [${"*a,".repeat(1000)}]`, "aliases expand beyond"],
    ["\n".repeat(1_000_001), "the file has more than 1000000 lines"],
    [`a: "${"\\q".repeat(500_000)}"`, "Invalid escape sequence"],
    ["]".repeat(2 ** 20), "Unexpected flow-seq-end"]
  ])("is refused with one problem when it would cost too much memory %#", (content, cause) => {
    expect(problems(content, 2 ** 23)).toEqual([expect.stringContaining(cause)])
  })

  it("reads a long List in many steps, with its anchors, its order and its lines", () => {
    const item = (n) => `# ${n}\n- kind: ConfigMap\n  metadata: { name: c${n} }\n  data: ${n ? "*d" : "&d { a: b }"}\n`
    const list = `kind: List\nitems:\n${Array.from({ length: 1000 }, (_, n) => item(n)).join("")}`
    const { objects, steps } = read(list)
    expect(objects.map(({ name, value, lineOf }) => [name, value.data.a, lineOf(["data"])])).toEqual(
      Array.from({ length: 1000 }, (_, n) => [`c${n}`, "b", 6 + 4 * n])
    )
    expect(steps).toBeGreaterThan(1010)
    expect(problems(list.replace("c100 }", '"\\q" }'))).toEqual([expect.stringMatching(/^a.yaml:405: bad YAML/)])
  })
})
