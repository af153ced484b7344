/** Prometheus's default bounds, in seconds, which Fission uses too. */
export const CALL_BOUNDS: ReadonlyArray<number> = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]

export class Histogram {
  /** One for each bound, then one for the rest. They are not cumulative. */
  readonly counts: Array<number>
  count = 0
  sum = 0

  constructor(readonly bounds: ReadonlyArray<number> = CALL_BOUNDS) {
    this.counts = new Array<number>(bounds.length + 1).fill(0)
  }

  observe(value: number): void {
    let at = 0
    while (at < this.bounds.length && value > (this.bounds[at] as number)) at++
    this.counts[at] = (this.counts[at] as number) + 1
    this.count++
    this.sum += value
  }
}
