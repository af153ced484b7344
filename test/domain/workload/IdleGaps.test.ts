import fc from "fast-check"
import { expect, it } from "vitest"
import { GAP_MS_MIN, IdleGaps } from "../../../src/domain/workload/IdleGaps.js"

const planAfter = (seconds) => {
  const gaps = new IdleGaps()
  for (const gap of seconds) gaps.add(gap * 1000)
  const { keepMs, windows } = gaps.plan()
  const spans = [[0, keepMs], ...windows.map(({ fromMs, untilMs }) => [fromMs, untilMs])]
  return { spans, hasPodAt: (at) => spans.some(([from, until]) => from <= at * 1000 && at * 1000 <= until) }
}
const times = (count, ...gaps) => Array(count).fill(gaps).flat()

it.each([10, 60, 300, 3600])("has a pod for a period of %d s", (period) =>
  expect(planAfter(times(3, period)).hasPodAt(period)).toBe(true)
)

it("keeps the pod where a start would cost more, and else has one only around the call", () => {
  expect(planAfter(times(20, 60)).spans).toHaveLength(1)
  expect([10, 850, 900].map(planAfter(times(20, 900)).hasPodAt)).toEqual([false, false, true])
})

it("does not forget long gaps for any number of short ones", () => {
  const { hasPodAt } = planAfter([...times(5, 1800), ...times(5000, 6)])
  expect([6, 600, 1800].map(hasPodAt)).toEqual([true, false, true])
})

it("follows a period that has changed", () => {
  const { hasPodAt } = planAfter([...times(500, 300), ...times(200, 900)])
  expect([300, 900].map(hasPodAt)).toEqual([false, true])
})

it("plans spans in order, which end, whatever it has seen", () =>
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.integer({ min: 5, max: 600 }), fc.nat(1e7)), { maxLength: 80 }), (gaps) => {
      const edges = planAfter(gaps).spans.flat()
      expect(edges).toEqual([...new Set(edges)].sort((a, b) => a - b))
      expect(edges[1]).toBeGreaterThanOrEqual(GAP_MS_MIN)
      expect(edges.at(-1)).toBeLessThan(27 * 3_600_000)
    }),
    { seed: 20261229, numRuns: 100 }
  ))
