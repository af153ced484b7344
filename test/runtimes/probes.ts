// One function in each language and style. Its path picks what it does:
//   /wait     logs "waiting", and answers once the file "go" exists in the pod's volume
//   /stream   sends "first", waits likewise, and sends "second"
//   /endless  streams for ever, and logs "stopped" when it is ended
//   /broken   fails after its first chunk
//   /throw, /empty (204), /ignore (does not read the body)
//   others    answer "<method> <target> <length of X-Big> <body>"

const node = `
const { existsSync } = require("node:fs")
const { buffer } = require("node:stream/consumers")
const gate = async () => { while (!existsSync(process.env.USERFUNCVOL + "/go")) await new Promise((r) => setTimeout(r, 5)) }
const streams = {
  async *"/stream"() { yield "first"; await gate(); yield "second" },
  async *"/endless"() { try { for (;;) yield "x".repeat(1000) } finally { console.log("stopped") } },
  async *"/broken"() { yield "first"; await gate(); throw new Error("midway") }
}
module.exports = async ({ request }) => {
  if (streams[request.path]) return { status: 200, body: streams[request.path]() }
  if (request.path === "/throw") throw new Error("on purpose")
  if (request.path === "/empty") return { status: 204 }
  if (request.path === "/ignore") return { status: 200, body: "ignored" }
  if (request.path === "/wait") { console.log("waiting"); await gate() }
  return { status: 200, body: [request.method, request.url, request.get("x-big")?.length ?? 0, await buffer(request)].join(" ") }
}`

const python = `
import os, time
from flask import request

def gate():
    while not os.path.exists(os.environ["USERFUNCVOL"] + "/go"): time.sleep(0.005)

def stream(path):
    if path == "/endless":
        try:
            while True: yield "x" * 1000
        finally: print("stopped")
    yield "first"
    gate()
    if path == "/broken": raise Exception("midway")
    yield "second"

def main():
    if request.path in ("/stream", "/endless", "/broken"): return stream(request.path)
    if request.path == "/throw": raise Exception("on purpose")
    if request.path == "/empty": return "", 204
    if request.path == "/ignore": return "ignored"
    if request.path == "/wait": print("waiting"); gate()
    return " ".join([request.method, request.environ["REQUEST_URI"], str(len(request.headers.get("X-Big", ""))), request.get_data(as_text=True)])
`

const php = `<?php
function gate() { while (!file_exists(getenv('USERFUNCVOL') . '/go')) usleep(5000); }
function say($text) { fwrite(STDOUT, "$text\\n"); }
function stream($path) {
    if ($path === '/endless') { register_shutdown_function('say', 'stopped'); while (true) yield str_repeat('x', 1000); }
    yield 'first';
    gate();
    if ($path === '/broken') throw new Exception('midway');
    yield 'second';
}
function answer($request) {
    $path = $request->getUri()->getPath();
    if (in_array($path, ['/stream', '/endless', '/broken'])) return stream($path);
    if ($path === '/throw') throw new Exception('on purpose');
    if ($path === '/empty') { http_response_code(204); return ''; }
    if ($path === '/ignore') return 'ignored';
    if ($path === '/wait') { say('waiting'); gate(); }
    return implode(' ', [$request->getMethod(), $request->getRequestTarget(), strlen($request->getHeaderLine('X-Big')), $request->getBody()]);
}
`

const phpHandler = `${php}
function handler($context) {
    $answer = answer($context['request']);
    if (!is_string($answer)) return $answer;
    $context['response']->getBody()->write($answer);
}`

const phpScript = `${php}
$answer = answer($request);
if (is_string($answer)) echo $answer;
else foreach ($answer as $chunk) { echo $chunk; flush(); }`

export const probes = [
  { name: "Node.js", language: "node", code: node },
  { name: "Python", language: "flask", code: python },
  { name: "a PHP handler", language: "php", code: phpHandler },
  { name: "a PHP script", language: "php", code: phpScript }
] as const
