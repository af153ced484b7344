/** A mean that follows recent samples, and is exact for the first few. */
export class RecentMean {
  value = 0
  private samples = 0

  add(sample: number, times = 1): void {
    this.samples += times
    this.value += (sample - this.value) * Math.max(times / this.samples, 1 - 0.8 ** times)
  }
}
