import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { latestTick, parseCron } from "../../../src/domain/triggers/cron.js"

const ticksOf = (text: string, origin?: number) => Either.getOrThrow(parseCron(text, origin))
const shown = (time: number) => new Date(time).toISOString().slice(5, 19).replace(/:00$/, "")
const after = (text: string, from: string, count: number) => {
  const { next } = ticksOf(text)
  let time = Date.parse(from)
  return Array.from({ length: count }, () => shown((time = next(time)))).join(" ")
}

// 1 January 2026 is a Thursday.
it.each([
  ["0 3 * * *", "01-01T03:00 01-02T03:00"],
  ["30 0 3 * * *", "01-01T03:00:30 01-02T03:00:30"],
  ["5/25 * * * *", "01-01T00:05 01-01T00:30 01-01T00:55 01-01T01:05"],
  ["*/90 ? ? ? ?", "01-01T01:00 01-01T02:00"],
  ["0 1,,3-7/4, * * *", "01-01T01:00 01-01T03:00 01-01T07:00"],
  ["0 0 * FEB-mar sat-SAT", "02-07T00:00 02-14T00:00"],
  ["0 0 3 * mon", "01-03T00:00 01-05T00:00"],
  ["0 0 */9 * mon", "01-05T00:00 01-10T00:00"],
  ["0 0 */1 * mon", "01-05T00:00 01-12T00:00"],
  ["0 0 1-31 * mon", "01-02T00:00 01-03T00:00"],
  ["0 0 9 * 0-6", "01-02T00:00 01-03T00:00"],
  ["0 0 31 * *", "01-31T00:00 03-31T00:00"],
  ["@weekly", "01-04T00:00 01-11T00:00"],
  ["@monthly", "02-01T00:00 03-01T00:00"],
  ["@hourly", "01-01T01:00 01-01T02:00"],
  ["@every 1h30m", "01-01T01:30 01-01T03:00"],
  ["@every 1500ms", "01-01T00:00:01 01-01T00:00:02"],
  ["@every 0s", "01-01T00:00:01 01-01T00:00:02"],
  ["\t0  3 * * * \r\n", "01-01T03:00"]
])("%j", (text, expected) =>
  expect(after(`TZ=UTC ${text}`, "2026-01-01T00:00Z", expected.split(" ").length)).toBe(expected)
)

it.each([
  ["", "five fields"],
  ["* * * *", "five fields"],
  ["0 0 0 * * * 2030", "five fields"],
  ["0 0 * * 7", '"7" as its weekday, which must be 0 to 6 or sun to sat'],
  ["0 0 * * fri-mon", "runs backwards"],
  ["0 0 L * *", '"L" as its day'],
  ["0 0 15W * *", '"15W" as its day'],
  ["0 0 * * 1#2", "as its weekday"],
  ["0 0 * * monday", "as its weekday"],
  ["60 * * * *", "as its minute"],
  [", * * * *", "as its minute"],
  ["*/0 * * * *", "a step of 0"],
  ["0 0 30 2 *", "no such month"],
  ["@reboot", "must be one of @yearly"],
  ["@every 1d", "after @every"],
  ["@every", "after @every"],
  ["@every 9999999h", "after @every"],
  ["CRON_TZ=Europe/Berlin", "five fields"],
  ["TZ=Mars/Olympus 0 3 * * *", "time zone"],
  [`${"1,".repeat(600)} * * * *`, "at most 1000"]
])("refuses %j", (text, cause) => expect(Either.getOrThrow(Either.flip(parseCron(text)))).toContain(cause))

it("@every counts from its origin, whenever it is asked", () => {
  const { next } = ticksOf("@every 10s", 3000)
  expect([0, 3000, 12_999, 13_000, 1e6].map(next)).toEqual([13_000, 13_000, 13_000, 23_000, 1_003_000])
})

describe("when clocks change", () => {
  it.each([
    ["CRON_TZ=Europe/Berlin 30 2 * * *", "2026-03-28T00:00Z", "03-28T01:30 03-29T01:00 03-30T00:30"],
    ["CRON_TZ=Europe/Berlin 30 2 * * *", "2026-10-24T00:00Z", "10-24T00:30 10-25T00:30 10-26T01:30"],
    // From within the repeated hour, as after a restart.
    ["CRON_TZ=Europe/Berlin 30 2 * * *", "2026-10-25T01:10Z", "10-26T01:30"],
    ["TZ=America/New_York 30 1 * * *", "2026-10-31T12:00Z", "11-01T05:30 11-02T06:30"],
    ["TZ=America/Santiago @daily", "2026-09-05T12:00Z", "09-06T04:00 09-07T03:00"],
    ["TZ=Europe/Berlin */30 * * * *", "2026-10-25T00:10Z", "10-25T00:30 10-25T01:00 10-25T01:30 10-25T02:00"]
  ])("%s from %s", (text, from, expected) => expect(after(text, from, expected.split(" ").length)).toBe(expected))

  it.each(["30 2 * * *", "*/20 2 * * *", "*/20 * * * *", "0 1-3 * * *"])(
    "the latest missed tick of %s is one that would have fired",
    (text) => {
      const ticks = ticksOf(`TZ=Europe/Berlin ${text}`)
      for (const from of ["2026-03-28T00:00Z", "2026-10-24T00:00Z"].map(Date.parse)) {
        let latest
        for (let now = from + 23 * 3.6e6; now < from + 28 * 3.6e6; now += 13 * 60_000) {
          while (ticks.next(latest ?? from) <= now) latest = ticks.next(latest ?? from)
          expect(latestTick(ticks, from, now)).toBe(latest)
        }
      }
    }
  )
})

it("finds the latest of millions of ticks in a few steps", () => {
  const { next } = ticksOf("TZ=UTC * * * * * *")
  let steps = 0
  expect(latestTick({ next: (time) => (steps++, next(time)) }, 0, 3e10 + 500)).toBe(3e10)
  expect(steps).toBeLessThan(150)
  expect([latestTick({ next }, 1000, 1999), latestTick({ next }, 1000, 2000)]).toEqual([undefined, 2000])
})
