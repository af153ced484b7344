import * as JSONSchema from "effect/JSONSchema"
import { describe, expect, it } from "vitest"
import { describeProblem, isError } from "../../../src/domain/observe/status.js"
import { readProjectFile } from "../../../src/domain/project/projectFile.js"
import { ProjectFile } from "../../../src/domain/project/schema.js"
import { secretsFrom } from "../../../src/domain/project/secrets.js"

const read = (text: string | Buffer) => {
  const steps = readProjectFile("effission.yaml", Buffer.from(text), 2 ** 20)
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value
}
const objectsOf = (specs, kind) => specs.objects.filter((it) => it.kind === kind).map(({ value }) => value)
const one = (...lines: Array<string>) => read(`functions:\n  f:\n${lines.map((it) => `    ${it}\n`).join("")}`)
const USUAL = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

const PROJECT = `# Grüße
namespace: shop
runtimes: { python: registry.example/python:3 }
functions:
  api:
    handler: api/index.ts
    route: /todos/*
    requestsPerPod: 50
    concurrency: 2
    minPods: 1
    timeout: 1.5m
    idleTimeout: 0
  hook:
    handler: .\\hooks\\hook.js#verify
    route:
      - post, PUT /hooks/{source}
      - GET /*
    env: { CHANNEL: Grüße, VERSION: 1.10, DEBUG: no, PRICE: $(A)$$ }
    secrets: [SIGNING_KEY]
  clean: { handler: jobs/clean.py }
`

describe("expansion", () => {
  const specs = read(PROJECT)

  it("gives each function its objects, and each runtime one pool", () => {
    expect(specs.problems).toEqual([])
    expect(new Set(specs.objects.map(({ namespace }) => namespace))).toEqual(new Set(["shop"]))
    expect(objectsOf(specs, "Environment").map((it) => [it.metadata.name, it.spec.runtime.image])).toEqual([
      ["effission-node", "effission-node"],
      ["effission-python", "registry.example/python:3"]
    ])
    expect(objectsOf(specs, "Function")[0]).toMatchObject({
      metadata: { name: "api", annotations: { "effission/min-pods": "1" } },
      spec: { requestsPerPod: 50, concurrency: 2, functionTimeout: 90, idletimeout: 0 }
    })
    expect(specs.archives[1].value.handler).toMatchObject({ file: "hooks/hook.js", exportName: "verify" })
  })

  it("reads routes", () => {
    expect(objectsOf(specs, "HTTPTrigger")).toMatchObject([
      { metadata: { name: "api" }, spec: { prefix: "/todos", keepPrefix: true, methods: USUAL } },
      { metadata: { name: "hook" }, spec: { relativeurl: "/hooks/{source}", methods: ["POST", "PUT"] } },
      { metadata: { name: "hook-route-2" }, spec: { prefix: "/", methods: ["GET"], functionref: { name: "hook" } } },
      { metadata: { name: "clean" }, spec: { relativeurl: "/clean", methods: USUAL } }
    ])
    expect(objectsOf(one("handler: f.js", "route: []"), "HTTPTrigger")).toEqual([])
  })

  it("keeps variables as they were typed, and refers to secrets", () => {
    expect(objectsOf(specs, "Function")[1].spec.env).toMatchObject([
      { name: "CHANNEL", value: "Grüße" },
      { name: "VERSION", value: "1.10" },
      { name: "DEBUG", value: "no" },
      { name: "PRICE", value: "$$(A)$$$$" },
      { name: "SIGNING_KEY", valueFrom: { secretKeyRef: { name: "hook-secrets", key: "SIGNING_KEY" } } }
    ])
  })

  it("gives a function with resources a pool of its own", () => {
    const sized = one("handler: f.py", "resources: { limits: { cpu: 0.5, memory: 1Gi } }")
    expect(objectsOf(sized, "Environment")).toMatchObject([
      { metadata: { name: "f-python" }, spec: { resources: { limits: { cpu: "0.5", memory: "1Gi" } } } }
    ])
    expect(objectsOf(sized, "Function")[0].spec.environment.name).toBe("f-python")
  })

  it.for([
    ["CRLF and a byte-order mark", Buffer.from(`\uFEFF${PROJECT.replaceAll("\n", "\r\n")}`)],
    ["UTF-16", Buffer.from(`\uFEFF${PROJECT}`, "utf16le")],
    ["Windows-1252", Buffer.from(PROJECT, "latin1")],
    ["document markers", `---\n${PROJECT}---\n`],
    ["anchors", `x-shared: &it { concurrency: 2 }\n${PROJECT.replace("concurrency: 2", "<<: *it")}`]
  ] as const)("reads the same with %s", ([, text]) => {
    expect(read(text).objects.map(({ value }) => value)).toEqual(specs.objects.map(({ value }) => value))
  })
})

describe("faults", () => {
  it.for([
    ["rout: /a", "rout is not a known field; did you mean route?"],
    ["route: PSOT /a", 'route has the unknown method "PSOT"; did you mean POST?'],
    ["route: todos/a", "route must be a path that starts with /"],
    ["route: [/a, b]", "route[1] must be a path that starts with /"],
    ["timeout: 500ms", "timeout must be whole seconds from 1s to 168h"],
    ["requestsPerPod: 0", "requestsPerPod must be 1 or more, not 0"],
    ["env: { NODE_OPTIONS: a }", "env.NODE_OPTIONS names NODE_OPTIONS, which is reserved"],
    ["env: [A=1]", "env must be a mapping"],
    ["secrets: [A, A]", "secrets[1] names A, which the function has already"],
    ["resources: { limits: { memory: 1GB } }", "resources.limits.memory must be an amount"],
    ["command: ./server", "command goes only with image"],
    ["port: 80", "port goes only with image"]
  ])("%s is an error of that function alone", ([line, message]) => {
    const specs = read(`functions:\n  good: { handler: a.js }\n  f:\n    handler: f.js\n    ${line}\n`)
    expect(specs.problems.filter(isError).map(describeProblem)).toEqual([
      expect.stringContaining(`effission.yaml:5: functions.f.${message}`)
    ])
    expect(objectsOf(specs, "Function").map((it) => it.metadata.name)).toEqual(["good"])
  })

  it.for([
    ["functions:\n  f: { route: /a }", "2: functions.f.handler is missing"],
    ["functions:\n  f: { handler: a.js.run }", "did you mean a.js#run?"],
    ["functions:\n  f: { handler: ../a.js }", "must be a path within the project"],
    ["functions:\n  f: { handler: a.py, external: b }", "external is only for Node.js"],
    ["functions:\n  My_Api: { handler: a.js }", "such as my-api"],
    ["functions:\n  f: a.js", '2: functions.f must be a mapping, not "a.js"'],
    ["functions:\n  - f", "1: functions must be a mapping"],
    ["\nfunction:\n  f: { handler: a.js }", "2: function is not a known field; did you mean functions?"],
    ["runtimes: { nodejs: a }\nfunctions:\n  f: { handler: a.js }", "did you mean node?"],
    ["namespace: A\nfunctions:\n  f: { handler: a.js }", "1: namespace must be"],
    ["functions:\n  f: {}\n  f: {}", '3: bad YAML: the key "f" appears twice'],
    ["# nothing", "the file is empty"]
  ])("%j is refused", ([text, message]) => {
    const specs = read(text)
    expect(specs.problems.filter(isError).map(describeProblem)).toEqual([expect.stringContaining(message)])
    expect(specs.objects).toEqual([])
  })

  it("gives a scheduled function no route", () => {
    expect(objectsOf(one("handler: f.js", 'schedule: "0 3 * * *"'), "HTTPTrigger")).toEqual([])
  })

  it("makes each route of an async function asynchronous, and refuses a bad policy at its line", () => {
    const specs = one("image: app", "route: [/a, /b]", "async: { attempts: 5, backoff: 2s, maxAge: 1h, onFailure: g }")
    expect(objectsOf(specs, "HTTPTrigger").map(({ spec }) => spec.invocationMode)).toEqual(["async", "async"])
    expect(objectsOf(specs, "Function")[0].spec.invocation).toEqual({
      retry: { maxAttempts: 5, backoffBase: "2s" },
      maxAge: "1h",
      onFailure: { function: { type: "name", name: "g" } }
    })
    expect(objectsOf(one("handler: f.js", "async: true"), "Function")[0].spec.invocation).toBeDefined()
    expect(objectsOf(one("handler: f.js", "async: false"), "Function")[0].spec.invocation).toBeUndefined()
    expect(one("handler: f.js", "async:", "  maxAge: 2d").problems).toMatchObject([
      { line: 5, message: expect.stringContaining("functions.f.async.maxAge must be a duration") }
    ])
  })

  it("makes a timer of a schedule, and refuses a bad one at its line", () => {
    expect(objectsOf(one("handler: f.js", "schedule: '@daily'"), "TimeTrigger")).toMatchObject([
      { metadata: { name: "f" }, spec: { cron: "@daily", functionref: { name: "f" } } }
    ])
    expect(one("image: app", "schedule: 0 25 * * *").problems).toMatchObject([
      { line: 4, message: expect.stringContaining('functions.f.schedule has "25" as its hour') }
    ])
  })

  it.for(["secrets: [KEY=hunter2]", "secrets: { KEY: hunter2 }", "secrets: [KEY: hunter2]"])(
    "%s is refused without its value",
    (line) => {
      const { problems } = one("handler: f.js", line)
      expect(problems.filter(isError)).toHaveLength(1)
      expect(JSON.stringify(problems)).not.toContain("hunter2")
    }
  )
})

describe(".env", () => {
  const { secrets } = one("handler: f.js", "secrets: API_KEY")
  const from = (text: string | Buffer) => secretsFrom(secrets, ".env", Buffer.from(text))

  it.for([
    ["API_KEY=é=1\nOTHER=2\n", "é=1"],
    ["\uFEFFAPI_KEY=é=1\r\n", "é=1"],
    [Buffer.from("\uFEFFAPI_KEY=é=1\r\n", "utf16le"), "é=1"],
    ["# the key\nexport API_KEY = 'a #b' # why", "a #b"],
    ['API_KEY="one\r\ntwo"', "one\ntwo"],
    ["API_KEY=$HOME", "$HOME"],
    ["API_KEY=", ""]
  ] as const)("%j gives only the value that is named", ([text, value]) => {
    const specs = from(text)
    expect(specs.problems).toEqual([])
    expect(objectsOf(specs, "Secret").map((it) => it.stringData)).toEqual([{ API_KEY: value }])
  })

  it.for([
    ["\nAPI_KEY=hunter2#b", ".env:2: API_KEY ends at its #"],
    ['API_KEY="hunter2', ".env:1: API_KEY has its quote as a part of its value"],
    ["APIKEY=hunter2", "effission.yaml:4: Secret default/f-secrets: API_KEY is not in .env"],
    ["APIKEY=hunter2", "did you mean APIKEY?"]
  ])("%j gets a warning with no value in it", ([text, message]) => {
    const lines = from(text).problems.map(describeProblem)
    expect(lines).toEqual([expect.stringContaining(message)])
    expect(lines[0]).not.toContain("hunter2")
  })
})

it("the JSON Schema that is shipped is current (npx vitest run test/domain/project -u)", async () => {
  const schema = JSONSchema.make(ProjectFile)
  const open = { ...schema, patternProperties: { "^(x-|\\$schema$)": {} } }
  await expect(`${JSON.stringify(open, null, 2)}\n`).toMatchFileSnapshot("../../../effission.schema.json")
})
