import type { Alarm, Timers } from "../../domain/util/Timers.js"

const CALLS_MAX = 1000

interface Waiting {
  readonly until: number
  readonly resume: () => void
  readonly refuse: () => void
}

/**
 * The calls that come before the routes are read. A Service goes on sending to a pod whose container has just
 * restarted, and a caller cannot know that a 503 from there is safe to repeat.
 */
export class StartupQueue {
  private readonly calls: Array<Waiting> = []
  private readonly alarm: Alarm

  constructor(
    private readonly timers: Timers,
    private readonly waitMs: number
  ) {
    this.alarm = timers.alarm(() => this.refuseOverdue())
  }

  add(resume: () => void, refuse: () => void): void {
    if (this.waitMs === 0 || this.calls.length === CALLS_MAX) return refuse()
    const until = this.timers.now() + this.waitMs
    this.calls.push({ until, resume, refuse })
    this.alarm.setBy(until)
  }

  resumeAll(): void {
    this.alarm.cancel()
    for (const { resume } of this.calls.splice(0)) resume()
  }

  private refuseOverdue(): void {
    while (this.calls[0] !== undefined && this.calls[0].until <= this.timers.now()) this.calls.shift()?.refuse()
    this.alarm.set(this.calls[0]?.until ?? Infinity)
  }
}
