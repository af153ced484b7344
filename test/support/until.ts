import { setTimeout as sleep } from "node:timers/promises"

/** Waits until `check` gives something truthy, and gives that. A throw counts as not yet, so `expect` works inside. */
export const until = async <A>(
  what: string,
  check: () => A | Promise<A>,
  limitMs = 30_000
): Promise<Exclude<A, false | undefined | null>> => {
  const deadline = Date.now() + limitMs
  for (let pause = 5; ; pause = Math.min(pause * 2, 50)) {
    let cause
    try {
      const value = await check()
      if (value) return value as Exclude<A, false | undefined | null>
    } catch (error) {
      cause = error
    }
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}`, { cause })
    await sleep(pause)
  }
}
