import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import { globalValue } from "effect/GlobalValue"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Option from "effect/Option"
import * as Random from "effect/Random"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import type { Scheduler } from "effect/Scheduler"
import type { World } from "./World.js"

const TASKS_MAX = 50_000
const runtime = Runtime.disableRuntimeFlag(Runtime.defaultRuntime, RuntimeFlags.RuntimeMetrics)

/** `Effect.never` sets a real timer, which a crashed process would leave behind. */
export const forever: Effect.Effect<never> = Effect.async(() => {})

/** Effect keeps every root fiber until it ends, and those of a crashed process never do. */
export const forgetFibers = (): void => {
  const { roots } = globalValue(Symbol.for("effect/FiberScope/Global"), () => ({ roots: new Set() }))
  for (const fiber of roots) if (fiber.currentScheduler instanceof Process) roots.delete(fiber)
}

/** One operating-system process: the Clock and the Scheduler of all its fibers, so that it can be stalled or killed. */
export class Process implements Clock.Clock, Scheduler {
  readonly [Clock.ClockTypeId]: Clock.ClockTypeId = Clock.ClockTypeId
  state: "running" | "stalled" | "dead" = "running"
  /** Whether it has run since the judge last looked. */
  stirred = false
  /** When its last long stall ended. */
  resumedAt = -Infinity
  /** What the kernel does for it when it ends. */
  readonly onEnd = new Set<() => void>()
  private readonly tasks: Array<() => void> = []
  private readonly piled = { timers: [] as Array<() => void>, input: [] as Array<() => void> }
  private readonly opsMax: number
  private readonly shuffles: boolean
  private main: Fiber.RuntimeFiber<unknown, unknown> | undefined
  private busy = false

  constructor(
    readonly world: World,
    readonly name: string
  ) {
    this.opsMax = world.dice.chance(0.25) ? world.dice.whole(16, 60) : 2048
    this.shuffles = world.dice.chance(0.25)
  }

  static readonly current = Effect.map(Effect.clock, (clock) => clock as Process)

  start(program: Effect.Effect<unknown, unknown>, settings: Record<string, string>): void {
    const { world } = this
    const logger = Logger.make(({ message, cause }) => {
      world.say?.(`${this.name}: ${message}`)
      if (Cause.isDie(cause)) world.fail("G4", `${this.name} met a defect: ${message}: ${Cause.pretty(cause)}`)
    })
    const main = program.pipe(
      Effect.withClock(this),
      Effect.withRandom(Random.make(world.dice.whole(0, 2 ** 30))),
      Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries({ ...settings, HOSTNAME: this.name })))),
      Effect.withTracerEnabled(false),
      Effect.locally(FiberRef.currentLoggers, HashSet.make(logger)),
      Effect.locally(FiberRef.unhandledErrorLogLevel, Option.some(LogLevel.Error)),
      Logger.withMinimumLogLevel(LogLevel.Info)
    )
    this.input(() => {
      this.main = Runtime.runFork(runtime, main, { scheduler: this })
      this.main.addObserver((exit) => {
        if (exit._tag === "Failure" && !Cause.isInterruptedOnly(exit.cause)) {
          world.fail("G4", `${this.name} failed: ${Cause.pretty(exit.cause)}`)
        }
        this.crash()
      })
    })
  }

  /** SIGTERM. */
  stop(): void {
    this.input(() => this.main?.unsafeInterruptAsFork(FiberId.none))
  }

  /** SIGKILL: nothing of it runs again, finalizers included. */
  crash(): void {
    if (this.state === "dead") return
    this.world.say?.(`${this.name} ends`)
    this.state = "dead"
    for (const act of this.onEnd) act()
  }

  /** SIGSTOP, and later SIGCONT. An event loop may then turn first to its timers or to its input. */
  stall(millis: number): void {
    if (this.state !== "running") return
    this.state = "stalled"
    this.world.after(millis, () => {
      if (this.state !== "stalled") return
      this.world.say?.(`${this.name} resumes`)
      this.state = "running"
      if (millis > 2000) this.resumedAt = this.world.now
      const [timers, input] = [this.piled.timers.splice(0), this.piled.input.splice(0)]
      const acts = this.world.dice.chance(0.5) ? [...timers, ...input] : [...input, ...timers]
      if (this.world.dice.chance(0.25)) this.input(() => acts.forEach((act) => act()))
      else for (const act of acts) this.input(act)
    })
  }

  /** Hands it an event, and runs its fibers until all wait. */
  input(act: () => void, pile = this.piled.input): void {
    if (this.state === "stalled") pile.push(act)
    if (this.state !== "running") return
    if (this.busy) return void this.tasks.push(act)
    this.busy = this.stirred = true
    try {
      for (let task = act, count = 0; task !== undefined && this.state === "running"; task = this.nextTask()) {
        if (++count > TASKS_MAX) throw new Error("its fibers spin")
        task()
      }
    } catch (defect) {
      this.world.fail("G4", `${this.name} threw ${defect instanceof Error ? defect.stack : defect}`)
    }
    this.busy = false
  }

  shouldYield(fiber: Fiber.RuntimeFiber<unknown, unknown>): number | false {
    return fiber.currentOpCount > this.opsMax ? 0 : false
  }

  scheduleTask(task: () => void): void {
    if (this.busy) this.tasks.push(task)
    else this.world.after(0, () => this.input(task))
  }

  unsafeCurrentTimeMillis(): number {
    return Math.floor(this.world.now)
  }

  unsafeCurrentTimeNanos(): bigint {
    return BigInt(Math.ceil(this.world.now * 1e6))
  }

  readonly currentTimeMillis = Effect.sync(() => this.unsafeCurrentTimeMillis())
  readonly currentTimeNanos = Effect.sync(() => this.unsafeCurrentTimeNanos())

  sleep(duration: Duration.Duration): Effect.Effect<void> {
    return Effect.async((resume) => {
      const ring = (): void => this.input(() => resume(Effect.void), this.piled.timers)
      const alarm = this.world.after(Duration.toMillis(duration), ring)
      return Effect.sync(() => alarm.cancel())
    })
  }

  private nextTask(): () => void {
    const { tasks } = this
    return tasks.splice(this.shuffles && tasks.length > 1 ? this.world.dice.whole(0, tasks.length - 1) : 0, 1)[0]
  }
}
