/** The learned idle policy: what a function's idle gaps have been, and when it is therefore worth having a pod. */

/** No pod is ended sooner, so shorter gaps decide nothing. */
export const GAP_MS_MIN = 5000
/** Each bin is this much wider than the one before, so a period is known to a twentieth. */
const GROWTH = 1.05
/** They reach a little past a day, for the sake of daily jobs. */
const BINS = 202
/** A bin remembers about this many of the gaps that lasted into it. Short gaps so wear away nothing of long ones. */
const MEMORY = 64
/** With few gaps seen, a bin's own count says little, so the bins this near lend it their rate, as two more gaps. */
const NEAR = 2
const NEAR_WEIGHT = 2
/** The chance of a call in bins that no gap has reached. It weighs as much as three gaps. */
const PRIOR = 0.005
const PRIOR_WEIGHT = 3

/** In milliseconds of an idle pod. With no price on a start, pods would come and go between any two calls. */
const COLD_CALL_COST = 700_000
const START_COST = 120_000

const EDGES = Array.from({ length: BINS + 1 }, (_, bin) => GAP_MS_MIN * GROWTH ** bin)
const edge = (bin: number): number => EDGES[bin] ?? Infinity

const around = (counts: Float32Array, bin: number): number => {
  let sum = 0
  for (let step = 1; step <= NEAR; step++) sum += (counts[bin - step] ?? 0) + (counts[bin + step] ?? 0)
  return sum
}

/** Its times count from the end of the last call. */
export interface PodWindow {
  readonly fromMs: number
  readonly untilMs: number
  /** When within it a call is most likely. */
  readonly likeliestMs: number
}

export interface KeepAlivePlan {
  /** How long to keep the last pod. */
  readonly keepMs: number
  /** When to have one again, in order. */
  readonly windows: ReadonlyArray<PodWindow>
}

/** It takes 1.6 kB, however many gaps it has seen. */
export class IdleGaps {
  private readonly reached = new Float32Array(BINS)
  private readonly ended = new Float32Array(BINS)

  add(gapMs: number): void {
    const kept = 1 - 1 / MEMORY
    for (let bin = 0; bin < BINS && edge(bin) <= gapMs; bin++) {
      this.reached[bin] = (this.reached[bin] ?? 0) * kept + 1
      this.ended[bin] = (this.ended[bin] ?? 0) * kept + (gapMs < edge(bin + 1) ? 1 : 0)
    }
  }

  /** The plan with the least expected cost until the next call. */
  plan(): KeepAlivePlan {
    const choices = this.choices()
    let bin = 0
    while (choices[bin]?.keep) bin++
    const keepMs = edge(bin)
    const windows: Array<PodWindow> = []
    for (; bin < BINS; bin++) {
      if (!choices[bin]?.start) continue
      const first = bin
      let likeliest = bin
      for (; choices[bin]?.keep; bin++) if (this.hazard(bin) > this.hazard(likeliest)) likeliest = bin
      windows.push({
        fromMs: edge(first),
        untilMs: edge(bin),
        likeliestMs: (edge(likeliest) + edge(likeliest + 1)) / 2
      })
    }
    return { keepMs, windows }
  }

  /** The chance that a gap which has lasted into the bin ends in it. */
  private hazard(bin: number): number {
    const near = (PRIOR * PRIOR_WEIGHT + around(this.ended, bin)) / (PRIOR_WEIGHT + around(this.reached, bin))
    return ((this.ended[bin] ?? 0) + near * NEAR_WEIGHT) / ((this.reached[bin] ?? 0) + NEAR_WEIGHT)
  }

  /** For each bin, whether to keep a pod that is there, and whether to start one. Worked out from the last bin back. */
  private choices(): ReadonlyArray<{ readonly keep: boolean; readonly start: boolean }> {
    const choices = []
    // What all later bins will cost, if they begin with a pod and without.
    let [withPod, without] = [0, 0]
    for (let bin = BINS - 1; bin >= 0; bin--) {
      const hazard = this.hazard(bin)
      const having = (edge(bin + 1) - edge(bin)) * (1 - hazard / 2) + (1 - hazard) * withPod
      const lacking = hazard * (COLD_CALL_COST + START_COST) + (1 - hazard) * without
      choices.push({ keep: having <= lacking, start: having + START_COST < lacking })
      withPod = Math.min(having, lacking)
      without = Math.min(having + START_COST, lacking)
    }
    return choices.reverse()
  }
}
