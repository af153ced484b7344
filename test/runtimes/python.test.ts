import { readdirSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { causeOf, type Code, eventually, serve } from "./harness.js"

const ok = (name: string) => `def ${name}():\n    return "ok"`
const injected = `
import functools
def inject(f): return functools.wraps(f)(lambda: f("o", "k"))
@inject
def main(a, b): return a + b`

describe("the Python runtime", () => {
  it.for<[string, Code, string]>([
    ["a single file's function", ok("other"), "ignored.other"],
    ["main.main by default", { "main.py": "from helper import main", "helper.py": ok("main") }, ""],
    ["a function of main", { "main.py": ok("other") }, "other"],
    ["a module in a package", { "a/__init__.py": "", "a/b.py": "from .c import f", "a/c.py": ok("f") }, "a.b.f"],
    ["a module called server", { "server.py": ok("main") }, "server.main"],
    ["a module called test", { "test.py": ok("main") }, "test.main"],
    [
      "a folder called test, with no __init__.py",
      { "test/a.py": "from .b import f", "test/b.py": ok("f") },
      "test.a.f"
    ],
    ["a function whose decorator supplies its arguments", injected, ""],
    ["a coroutine", `async ${ok("main")}`, ""]
  ])("loads %s", async ([, code, functionName], context) => {
    const { call, volume } = await serve(context, "python", code, functionName)
    expect((await call()).text).toBe("ok")
    expect(readdirSync(volume, { recursive: true }).join()).not.toContain("__pycache__")
  })

  it.for<[Code, string, RegExp]>([
    [{ "main.py": "import lib", "lib.py": "\ndef f(:" }, "", /^lib.py:2: SyntaxError/],
    ["\nfrom flask import request", "", /^deployarchive:2: Flask is not installed: run .* pip install flask/],
    ["import no_such.part", "", /^deployarchive:1: missing dependency "no_such"/],
    ["import sys\nsys.exit(3)", "", /^deployarchive:2: SystemExit: 3$/],
    [ok("one"), "", /has no function "main"; it has one$/],
    [{ "hello.py": ok("main") }, "hello", /no module "main" .*it holds: hello.py$/],
    [{ "queue.py": ok("main") }, "queue.main", /"queue" has the name of one that Python or Flask needs/],
    [{ "main.py": ok("main") }, "main.py", /no function "py"; it has main .*with no ".py"/],
    ["def main(event, context): pass", "", /^main\(event, context\) must take no arguments.*AWS Lambda$/],
    ["def main(request): pass", "", /^main\(request\) must take no arguments/]
  ])("explains %j", async ([code, functionName, cause], context) => {
    expect(await causeOf(context, "python", code, functionName)).toMatch(cause)
  })

  it.for(["python", "flask"] as const)("answers results alike in %s", async (language, context) => {
    const code = `
import sys
results = iter([
    lambda: "é", lambda: b"bytes", lambda: {"b": 1, "a": [2]}, lambda: ("gone", 410),
    lambda: ("a", {"Content-Type": "text/csv"}), lambda: ([1], "201 Made", {"Set-Cookie": ["a=1", "b=2"]}),
    lambda: (part for part in ["in ", b"parts"]),
    lambda: None, lambda: sys.exit(1), lambda: ("", {"a": "b\\r\\nc: d"}), lambda: None,
])
def main(): return next(results)()`
    const { call } = await serve(context, language, code)
    for (const expected of [
      { status: 200, text: "é", headers: { "content-type": "text/html; charset=utf-8", "content-length": "2" } },
      { text: "bytes" },
      { text: '{"a":[2],"b":1}\n', headers: { "content-type": "application/json" } },
      { status: 410, text: "gone" },
      { status: 200, headers: { "content-type": "text/csv" } },
      { status: 201, text: "[1]\n", headers: { "set-cookie": ["a=1", "b=2"] } },
      { text: "in parts" },
      { status: 500 },
      { status: 500 },
      { status: 500 }
    ]) {
      expect(await call()).toMatchObject(expected)
    }
    expect((await call("/", { headers: { "x-fission-invocation-id": "1" } })).status).toBe(204)
  })

  it("loads and calls on the main thread, on whichever connection", async (context) => {
    const code = `
import signal, sqlite3
db = sqlite3.connect(":memory:")
def main():
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    return str(db.execute("select 42").fetchone()[0])`
    const { call } = await serve(context, "python", code)
    for (let n = 0; n < 50; n++) expect((await call("/", { headers: { Connection: "close" } })).text).toBe("42")
  })

  it("lets a function terminate the processes that it forks, also at once", async (context) => {
    const code = `
import multiprocessing, time
def main():
    forking = multiprocessing.get_context("fork")
    with forking.Pool(1) as pool:
        pool.apply_async(time.sleep, (60,)).wait(0.1)
    children = [forking.Process(target=time.sleep, args=(60,)) for _ in range(5)]
    for child in children:
        child.start()
        child.terminate()
        child.join()
    return [child.exitcode for child in children]`
    const { call } = await serve(context, "python", code)
    expect(JSON.parse((await call()).text)).toEqual(Array(5).fill(-15))
  })

  it("lets a spawned process import a single file's functions", async (context) => {
    const code = `
import multiprocessing
def square(n): return n * n
def main():
    with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.map(square, [2, 3])`
    const { call } = await serve(context, "python", code)
    expect((await call()).text).toBe("[4,9]\n")
  })

  it("runs an async function on one loop, on the main thread, also between calls", async (context) => {
    const code = `
import asyncio, sqlite3, sys
from flask import request
db, limit, met, tasks = sqlite3.connect(":memory:"), asyncio.Semaphore(1), asyncio.Event(), []
async def work():
    async with limit: await asyncio.sleep(0.001)
async def later():
    await asyncio.sleep(0.05)
    print("ran between calls")
async def main():
    await asyncio.gather(work(), work())
    if request.path == "/exit": sys.exit(1)
    if request.path == "/wait": print("waiting"); await met.wait()
    if request.path == "/meet": met.set(); tasks.append(asyncio.create_task(later()))
    return db.execute("select ?", (request.path,)).fetchone()[0]`
    const { call, child, ended, log } = await serve(context, "flask", code)
    expect([(await call("/a")).text, (await call("/exit")).status, (await call("/b")).text]).toEqual(["/a", 500, "/b"])
    const waiting = call("/wait")
    await eventually(() => expect(log()).toContain("waiting"))
    expect([(await call("/meet")).text, (await waiting).text]).toEqual(["/meet", "/wait"])
    await eventually(() => expect(log()).toContain("ran between calls"))
    child.kill("SIGTERM")
    expect(await ended).toBe(0)
  })

  it("gives a plain function an event loop on every thread, also after asyncio.run", async (context) => {
    const code = `
import asyncio, threading
together = threading.Barrier(3)
def main():
    together.wait()
    return asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, "o")) + asyncio.run(asyncio.sleep(0, "k"))`
    const { call } = await serve(context, "python", code)
    for (let round = 0; round < 2; round++) {
      expect((await Promise.all([call(), call(), call()])).map(({ text }) => text)).toEqual(["ok", "ok", "ok"])
    }
  })

  it.for([
    ["", /^[\d :,-]+ - INFO - seen\n$/],
    ['logging.basicConfig(level="INFO", format="own %(message)s")', /^own seen\n$/]
  ])("logs from INFO up, unless the function has its own way: %j", async ([setUp, line], context) => {
    const code = `import logging\n${setUp}\nlog = logging.getLogger(__name__)\ndef main(): log.debug("no"); log.info("seen"); return ""`
    const { call, log } = await serve(context, "python", code)
    await call()
    await eventually(() => expect(log()).toMatch(line))
  })

  it("sends a dict with a statusCode as JSON, as Fission does, and warns", async (context) => {
    const { call, log } = await serve(context, "python", 'def main(): return {"statusCode": 404, "body": ""}')
    expect(await call()).toMatchObject({ status: 200, text: '{"body":"","statusCode":404}\n' })
    await eventually(() => expect(log()).toMatch(/^\[warning -\] .*return \(body, status\)\n$/))
  })

  it("ends on a SIGTERM that does not wake the main thread", async (context) => {
    const main = `
import signal, threading
def later():
    threading.Event().wait(0.1)
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
def main():
    threading.Thread(target=later).start()
    return "ok"`
    const { call, ended } = await serve(context, "python", main)
    expect([(await call()).text, await ended]).toEqual(["ok", 0])
  })

  it("loads and calls inside a Flask application", async (context) => {
    const main = `
import os
from flask import current_app, render_template, request, url_for
current_app.static_folder = os.path.join(os.path.dirname(__file__), "assets")
def main():
    current_app.logger.info("called")
    user = request.headers.get("X-Fission-Params-User_id")
    return render_template("page.html", text=request.form["text"], user=user, css=url_for("static", filename="a.css"))`
    const files = { "main.py": main, "templates/page.html": "{{ text }} {{ user }} {{ css }}", "assets/a.css": "css" }
    const { call, log } = await serve(context, "flask", files)
    const headers = {
      "Content-Type": "application/x-www-form-urlencoded",
      "X-Fission-Params-User_id": "7",
      X_Fission_Params_User_id: "forged"
    }
    expect((await call("/", { body: "text=<b>", headers })).text).toBe("&lt;b&gt; 7 /static/a.css")
    expect((await call("/static/a.css")).text).toBe("css")
    expect(await call("/healthz")).toMatchObject({ status: 200, text: "" })
    await eventually(() => expect(log()).toMatch(/^[\d :,-]+ - INFO - called\n$/))
  })

  it("declines a WebSocket for a function that takes none", async (context) => {
    const { webSocket } = await serve(context, "flask", ok("main"))
    await expect(webSocket()).rejects.toThrow("Unexpected server response: 200")
  })
})
