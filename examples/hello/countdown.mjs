import { setTimeout as sleep } from "node:timers/promises"

async function* countdown() {
  for (const count of [3, 2, 1]) {
    yield `${count}\n`
    await sleep(500)
  }
  yield "Lift-off\n"
}

// Each line reaches the caller as it is made: try `curl -N`.
export default async () => ({ status: 200, headers: { "Content-Type": "text/plain" }, body: countdown() })
