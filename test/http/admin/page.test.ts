import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { afterAll, beforeEach, expect, it, onTestFinished } from "vitest"
import { SpecializationFailed } from "../../../src/domain/errors.js"
import { serveAdmin } from "../../../src/http/admin/serve.js"
import { MemoryCallQueue } from "../../../src/layers/calls/MemoryCallQueue.js"
import { ReadinessLive } from "../../../src/layers/observe/Readiness.js"
import { offInProcess, triggerView } from "../../../src/layers/triggers/TriggerView.js"
import { LocalCallAdmin } from "../../../src/layers/worker/LocalCallAdmin.js"
import { CatalogEditor } from "../../../src/services/CatalogEditor.js"
import { RouterView } from "../../../src/services/RouterView.js"
import { apply, object } from "../../layers/triggers/support.js"
import { placeCall } from "../../layers/worker/support.js"
import { fissionFunction } from "../../support/manifests.js"
import { startBoth } from "./both.js"
import { chromiumPath, launchBrowser } from "./browser.js"
import { call, define, startSite } from "./site.js"

let browser
beforeEach(async ({ skip }) => {
  if (chromiumPath === undefined && process.env["CI"]) throw new Error("This test needs chromium on PATH")
  if (chromiumPath === undefined) skip("needs chromium on PATH")
  browser ??= await launchBrowser()
})
afterAll(() => browser?.close())

const soon = (read) => expect.poll(read, { timeout: 30_000 })

const open = async (url: string) => {
  const page = await browser.newPage()
  onTestFinished(() => page.close())
  const complaints = []
  const requested = new Set()
  page.on("pageerror", (error) => complaints.push(error.message))
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()))
  page.on("request", (request) => requested.add(request.url().split("?")[0]))
  const response = await page.goto(url)
  await page.waitForSelector("main .alerts", { state: "attached" })
  const texts = (selector: string) => () => page.locator(selector).allTextContents()
  const count = (selector: string) => () => page.locator(selector).count()
  return { page, complaints, requested, texts, count, headers: response.headers() }
}

it("follows slots, the queue and cold starts as they happen, and loads nothing else", async () => {
  const site = await startSite()
  await site.run(define("hello", { requestsPerPod: 2, concurrency: 1 }))
  const { page, texts, count, complaints, requested } = await open(site.url)
  expect(await texts("#functions .pods")()).toEqual(["no pods"])
  await page.focus("#functions a")

  for (let caller = 0; caller < 5; caller++) await site.hold("hello")
  await soon(count("#functions .slot.filled")).toBe(2)
  expect(await texts("#functions .badge")()).toEqual(["3"])
  expect(await texts(".lane circle")()).toEqual([expect.stringMatching(/^cold start: first call.*\n.*load/)])

  await site.release()
  await soon(count("#functions .slot:not(.filled)")).toBe(2)
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("default/hello")
  await page.keyboard.press("Enter")
  await soon(texts("#pods td:first-child")).toEqual(["node-1"])
  await page.goBack()
  await soon(count("#pods")).toBe(0)
  expect([complaints, [...requested]]).toEqual([[], [`${site.url}/`, `${site.url}/status`]])
})

it("keeps names and messages as text, with problems first, under a strict policy", async () => {
  const markup = `<img src=x onerror="document.title='broken'"></script><b id=injected>`
  const site = await startSite()
  site.pods.script({ specialize: () => new SpecializationFailed({ message: markup }) })
  await site.run(Effect.zipRight(define("hello"), Effect.flip(call("hello"))))
  site.problems.set("test", [{ kind: "HTTPTrigger", namespace: "default", name: markup, message: markup }])
  const { page, texts, count, complaints, headers } = await open(site.url)
  expect(await page.locator("section").first().getAttribute("id")).toBe("problems")
  expect(await texts("#problems .message")()).toContain(`HTTPTrigger default/${markup}: ${markup}`)
  expect(await texts("#history .message")()).toEqual([expect.stringContaining(markup)])
  await page.goto(`${site.url}/#name=${encodeURIComponent(markup)}`)
  await soon(texts(".crumbs")).toEqual([`All functions › ${markup}`])
  expect([await count("img, #injected")(), complaints]).toEqual([0, []])
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha/)
})

it("draws a bounded page for 10,000 functions, with the busy one on top, and finds any other", async () => {
  const site = await startSite()
  const shared = { package: { packageref: { name: "zebra", namespace: "default" } } }
  const many = Array.from({ length: 9999 }, (_, index) => fissionFunction(`fn-${index}`, shared))
  await site.run(
    Effect.all([define("zebra"), Effect.flatMap(CatalogEditor, ({ apply }) => apply(...many)), call("zebra")])
  )
  const { page, texts, count } = await open(site.url)
  expect(await texts("#functions h2 .note")()).toEqual(["50 of 10,000; filter to find the others"])
  expect((await texts("#functions a")())[0]).toBe("default/zebra")
  expect(await count("*")()).toBeLessThan(2000)
  await page.getByLabel("Filter").fill("FN-9876")
  await soon(texts("#functions a")).toEqual(["default/fn-9876"])
  await page.reload()
  await soon(texts("#functions a")).toEqual(["default/fn-9876"])
})

it("follows the colour scheme, fits a phone, and says when the server is unready or gone", async () => {
  const site = await startSite()
  await site.run(Effect.zipRight(define("hello"), call("hello")))
  const { page, texts } = await open(site.url)
  const brightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme })
    return page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]))
  }
  expect([(await brightness("light")) > 200, (await brightness("dark")) < 50]).toEqual([true, true])
  await page.setViewportSize({ width: 380, height: 700 })
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(380)
  site.readiness.set("first sync", false)
  await soon(texts("#state")).toEqual(["not ready; waiting for: first sync"])
  await site.stopListening()
  await soon(texts("#state")).toEqual(["no answer; trying again"])
})

it("shows on a router only what it knows, and agrees with the executor's page", async () => {
  const { call, executor, router } = await startBoth()
  for (let count = 0; count < 4; count++) await call()
  const [ofRouter, ofExecutor] = [await open(`${router.admin}/#name=hello`), await open(executor.admin)]
  // Calls, Failed, Cold and Warm.
  const counts =
    ({ texts }) =>
    async () =>
      (await texts("#functions td")()).slice(6, 10)
  await soon(counts(ofExecutor)).toEqual(["4", "–", "1", "3"])
  expect(await counts(ofRouter)()).toEqual(["4", "0", "–", "–"])
  expect((await ofRouter.texts("#pods td")()).slice(4, 6)).toEqual(["–", "–"])
  expect(await ofRouter.page.textContent("main")).not.toMatch(/were warm|will be a cold start/)
  expect(await ofExecutor.page.textContent("main")).toContain("75% of calls were warm")
  expect(await ofRouter.texts("#process")()).toEqual([expect.stringMatching(`^router on .*, pid ${router.pid}$`)])
  expect((await ofExecutor.texts("#routers td")()).slice(1)).toEqual(["connected", "1"])

  await ofExecutor.page.close()
  router.child.kill("SIGSTOP")
  // A request is given up only after 15 s.
  await expect.poll(ofRouter.texts("#state"), { timeout: 12_000 }).toEqual(["no answer; trying again"])
  executor.child.kill("SIGKILL")
  router.child.kill("SIGCONT")
  await soon(ofRouter.texts("#problems .message")).toEqual([expect.stringContaining("no executor")])
  expect(await ofRouter.count("main.stale")()).toBe(0)
})

it("shows no figure on a standby", () =>
  Effect.gen(function* () {
    const { port } = yield* serveAdmin({ host: "127.0.0.1", port: 0 })
    const { page, count } = yield* Effect.promise(() => open(`http://127.0.0.1:${port}`))
    expect(yield* Effect.promise(() => page.textContent("body"))).toMatch(/standby executor on .*does not lead/)
    expect(yield* Effect.promise(count(".tile, #functions"))).toBe(0)
  }).pipe(Effect.scoped, Effect.provide(ReadinessLive), Effect.runPromise))

it("keeps figures in view and paths readable at 700 px, and the focus on its function when rows move", async () => {
  const long = `a-${"very-".repeat(11)}long`
  const route = {
    namespace: "default",
    name: "r",
    methods: ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    host: "",
    path: "/api/orders/{id}",
    functions: [{ name: long }]
  }
  const site = await startSite(Layer.succeed(RouterView, { routes: () => [route], traffic: { functions: [] } }))
  await site.run(Effect.all([define(long), define("m"), define("z")]))
  const { page, texts } = await open(site.url)
  await page.setViewportSize({ width: 700, height: 900 })
  const box = (selector) => page.locator(selector).boundingBox()
  const [warm, path] = [await box("#functions th:text-is('Warm')"), await box("#routes .message")]
  expect([warm.x + warm.width < 680, path.height < 24]).toEqual([true, true])

  await page.focus("#functions a[title='default/m']")
  await site.run(call("z"))
  await soon(async () => (await texts("#functions a")())[0]).toBe("default/z")
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("default/m")
})

it("shows asynchronous calls with their causes, as text", async () => {
  const site = await startSite(Layer.provideMerge(LocalCallAdmin, MemoryCallQueue))
  for (const state of ["dead", "dead", "running", "queued"]) {
    await site.run(placeCall("shop/report", state, { message: "<b>no</b>" }))
  }
  const { texts, complaints } = await open(site.url)
  await soon(texts("#calls td")).toEqual([
    "shop/report",
    "1",
    "1",
    "2",
    expect.any(String),
    "2 dead: http_500 <b>no</b>"
  ])
  expect(complaints).toEqual([])
})

it("shows a timer's next time and last result, and a canary's state, as text", async () => {
  const site = await startSite(triggerView(offInProcess))
  const saying = (type, message) => ({ status: { conditions: [{ type, status: "False", message }] } })
  const timer = object("TimeTrigger", "nightly", { cron: "TZ=UTC 0 3 * * *", functionref: { name: "hello" } })
  await site.run(
    apply(
      { ...timer, ...saying("LastRun", "2020-01-01T03:00:00Z: failed after 3 attempts: status 500") },
      { ...object("CanaryConfig", "c", { trigger: "r", newfunction: "v2" }), ...saying("Ready", "<b>rolled back") }
    )
  )
  const { texts } = await open(site.url)
  expect((await texts("#triggers td")()).join("|")).toMatch(
    /^default\/nightly\|default\/hello\|TZ=UTC 0 3 \* \* \*\|\S+T03:00:00Z \(in .*\)\|.* ago: failed after 3 .*\|canary\|.*\|<b>rolled back$/
  )
})
