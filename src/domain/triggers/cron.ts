/** Fission's cron dialect, which is that of Go's robfig/cron 3. `croner` finds the times. */
import { Cron } from "croner"
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { show } from "../objects/scalars.js"
import { goDurationMs } from "../util/goDuration.js"

export interface Ticks {
  /** The first after this time, in Unix milliseconds. Infinity if there is none. */
  readonly next: (after: number) => number
}

/** A `Left` finishes a sentence that starts with the field's path. */
type Parsed<A> = Either.Either<A, string>

interface Field {
  readonly name: string
  readonly min: number
  readonly max: number
  readonly words?: ReadonlyArray<string>
}

const FIELDS: ReadonlyArray<Field> = [
  { name: "second", min: 0, max: 59 },
  { name: "minute", min: 0, max: 59 },
  { name: "hour", min: 0, max: 23 },
  { name: "day", min: 1, max: 31 },
  { name: "month", min: 1, max: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "weekday", min: 0, max: 6, words: "sun mon tue wed thu fri sat".split(" ") }
]

const DESCRIPTORS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"]
])

const LENGTH_MAX = 1000

/** Undefined stands for `*`, which differs from a list of every value in how day and weekday combine. */
const valuesOf = (term: string, { name, min, max, words = [] }: Field): Parsed<ReadonlyArray<number> | undefined> => {
  const [, star, low = "", high, step] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(term) ?? []
  const numberOf = (text: string): number =>
    /^\d+$/.test(text)
      ? Number(text)
      : words.includes(text.toLowerCase())
        ? min + words.indexOf(text.toLowerCase())
        : NaN
  const first = star ? min : numberOf(low)
  const last = high ? numberOf(high) : (star ?? step) ? max : first
  const every = Number(step ?? 1)
  const refuse = (cause: string) => Either.left(`has ${show(term)} as its ${name}, ${cause}`)
  if (![first, last].every((value) => value >= min && value <= max)) {
    const named = words.length > 0 ? ` or ${words[0]} to ${words.at(-1)}` : ""
    return refuse(`which must be ${min} to ${max}${named}, or *, or a list, range or step of those`)
  }
  if (first > last) return refuse("a range that runs backwards")
  if (every === 0) return refuse("with a step of 0")
  return Either.right(star && every === 1 ? undefined : Arr.range(first, last).filter((_, at) => at % every === 0))
}

/** Spelled out, since `croner` takes terms that Fission refuses, and refuses some that it takes. */
const listOf = (text: string, field: Field): Parsed<string> => {
  const terms = text.split(",").filter(Boolean)
  return Either.map(Either.all((terms.length > 0 ? terms : [text]).map((term) => valuesOf(term, field))), (lists) =>
    lists.includes(undefined) ? "*" : [...new Set(lists.flat())].join()
  )
}

const everyOf = (duration: string, origin: number): Parsed<Ticks> => {
  const periodMs = Math.max(1, Math.floor(goDurationMs(duration || "none") / 1000)) * 1000
  // Go's durations end at 292 years.
  if (!(periodMs < 2 ** 63 / 1e6)) {
    return Either.left(`must have a duration such as 90s or 1h30m after @every, not ${show(duration)}`)
  }
  return Either.right({ next: (after) => origin + Math.max(1, Math.floor((after - origin) / periodMs) + 1) * periodMs })
}

const calendarOf = (expression: string, timezone: string): Parsed<Ticks> => {
  const given = (DESCRIPTORS.get(expression) ?? expression).split(/\s+/).filter(Boolean)
  if (given[0]?.startsWith("@")) {
    return Either.left(`must be one of ${[...DESCRIPTORS.keys()].join(", ")} and @every, not ${show(expression)}`)
  }
  if (given.length !== 5 && given.length !== 6) {
    return Either.left(`must have five fields, as "0 3 * * *" has, or six with seconds first, not ${show(expression)}`)
  }
  const texts = given.length === 5 ? ["0", ...given] : given
  return Either.flatMap(Either.all(Arr.zipWith(texts, FIELDS, listOf)), (lists) => {
    const cron = new Cron(lists.join(" "), { timezone })
    const next = (after: number): number => cron.nextRun(new Date(after))?.getTime() ?? Infinity
    return next(0) === Infinity ? Either.left("names a day that no such month has") : Either.right({ next })
  })
}

/** With none named, the process's own. */
const zoneOf = (name: string | undefined): Parsed<string> =>
  Either.try({
    try: () =>
      new Intl.DateTimeFormat("en", { timeZone: name === "Local" ? undefined : name }).resolvedOptions().timeZone,
    catch: () => `must name a time zone such as Europe/Berlin, not ${show(name)}`
  })

/** `origin` is the time from which `@every` counts. */
export const parseCron = (text: string, origin = 0): Parsed<Ticks> => {
  if (text.length > LENGTH_MAX) return Either.left(`must have at most ${LENGTH_MAX} characters`)
  const [, zone, expression = ""] = /^(?:(?:CRON_)?TZ=(\S*)\s*)?(.*)$/s.exec(text.trim()) ?? []
  const [isEvery, duration = ""] = /^@every(?:\s+(.*))?$/s.exec(expression) ?? []
  return Either.flatMap(zoneOf(zone), (timezone) =>
    isEvery ? everyOf(duration, origin) : calendarOf(expression, timezone)
  )
}

/** The last tick in `(after, until]`. It bisects, since a long downtime may have missed millions. */
export const latestTick = ({ next }: Ticks, after: number, until: number): number | undefined => {
  let latest = next(after)
  if (latest > until) return undefined
  for (let noneAfter = until; next(latest) <= until;) {
    const middle = Math.floor((latest + noneAfter) / 2)
    if (next(middle) <= until) latest = next(middle)
    else [latest, noneAfter] = [next(latest), middle]
  }
  return latest
}
