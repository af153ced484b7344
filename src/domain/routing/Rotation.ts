const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b))

/**
 * Picks by weight, with exact shares over each round of as many picks as the weights sum to. It steps around the sum
 * by about the golden ratio, so the picks of one item are spread through the round.
 */
export class Rotation<A> {
  private readonly total: number
  private readonly stride: number
  private position = 0

  /** There is at least one entry, and every weight is positive. */
  constructor(readonly entries: ReadonlyArray<readonly [item: A, weight: number]>) {
    this.total = entries.reduce((sum, [, weight]) => sum + weight, 0)
    let stride = Math.ceil(this.total * 0.618)
    while (gcd(stride, this.total) !== 1) stride++
    this.stride = stride
  }

  next(): A {
    let left = (this.position = (this.position + this.stride) % this.total)
    for (const entry of this.entries) {
      left -= entry[1]
      if (left < 0) return entry[0]
    }
    throw new Error("a rotation needs an entry")
  }
}
