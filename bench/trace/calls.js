// A trace is functions, each with its kind of trigger, its mean duration, and its calls in each minute.
import { readFileSync } from "node:fs"
import { parse } from "csv-parse/sync"
import { Effect, Random } from "effect"

export const MINUTE = 60_000
const CALLS_A_MINUTE_MAX = 60
const TIMER_JITTER_MS = 500
const COLUMNS = ["function", "trigger", "duration_ms"]

const seeded = (seed) => {
  const random = Random.make(seed)
  return () => Effect.runSync(random.next)
}

/** Throws an error that names the line. */
export const readTrace = (file) => {
  const options = { bom: true, trim: true, skip_empty_lines: true, skip_records_with_empty_values: true, info: true }
  const [head, ...rows] = parse(readFileSync(file), { ...options, record_delimiter: ["\r\n", "\n", "\r"] })
  if (String(head?.record.slice(0, 3)).toLowerCase() !== String(COLUMNS) || rows.length === 0) {
    throw new Error(`it needs the columns ${COLUMNS.join(", ")} and one for each minute, and a row for each function`)
  }
  return rows.map(({ record: [name, trigger, ...cells], info }) => {
    const bad = cells.findIndex((cell, at) => !(at === 0 ? /^\d+(\.\d+)?$/ : /^\d+$/).test(cell))
    if (bad >= 0) throw new Error(`line ${info.lines}, column ${bad + 3}: ${JSON.stringify(cells[bad])} is no count`)
    const [durationMs, ...minutes] = cells.map(Number)
    return { name, isTimer: trigger.toLowerCase() === "timer", durationMs, minutes }
  })
}

/** Eight hours of 250 functions: two fifths timers, and the rest called at random, steadily or in spells. */
export const generateTrace = () => {
  const next = seeded("trace")
  const between = (least, most) => least * (most / least) ** next()
  const poisson = (mean) => {
    let count = 0
    for (let sum = -Math.log(1 - next()); sum < mean; sum -= Math.log(1 - next())) count++
    return count
  }
  const kinds = {
    timer: () => {
      const period = [1, 2, 5, 5, 10, 15, 30, 60][Math.floor(next() * 8)]
      const phase = Math.floor(next() * period)
      return (minute) => Number(minute % period === phase)
    },
    steady: () => {
      const rate = between(0.005, 20)
      return () => poisson(rate)
    },
    spells: () => {
      const [rate, onMinutes, offMinutes] = [between(0.5, 10), between(2, 20), between(10, 120)]
      let isOn = false
      return () => {
        isOn = isOn ? next() > 1 / onMinutes : next() < 1 / offMinutes
        return isOn ? poisson(rate) : 0
      }
    }
  }
  return Array.from({ length: 250 }, (_, index) => {
    const kind = ["timer", "timer", "steady", "steady", "spells"][index % 5]
    const callsIn = kinds[kind]()
    const minutes = Array.from({ length: 480 }, (_, minute) => callsIn(minute))
    return { name: `${kind}-${index}`, isTimer: kind === "timer", durationMs: between(10, 5000), minutes }
  })
}

/** When each call comes: a timer's evenly from the start of its minute, and others at random. */
export const timesOf = ({ name, isTimer, minutes }) => {
  const next = seeded(name)
  return minutes.flatMap((calls, minute) => {
    const length = Math.min(calls, CALLS_A_MINUTE_MAX)
    const within = (_, call) => (isTimer ? (call * MINUTE) / length + next() * TIMER_JITTER_MS : next() * MINUTE)
    return Array.from({ length }, within)
      .sort((a, b) => a - b)
      .map((ms) => minute * MINUTE + ms)
  })
}
