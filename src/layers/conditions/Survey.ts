import * as Option from "effect/Option"
import type { WarmPoolState } from "../../domain/conditions/environment.js"
import { NameMap } from "../../domain/objects/NameMap.js"
import { describeRef, type Environment, isKind, kinds, type ObjectRef, refOf } from "../../domain/objects/schemas.js"
import { isError, type Problem, type WarmPoolStatus } from "../../domain/observe/status.js"
import type { Catalog } from "../../services/Catalog.js"

/** What announces no change and so must be looked at: the warm pools, and the objects that the Catalog has refused. */
export class Survey {
  private faults = new Map<string, { readonly ref: ObjectRef; readonly problem: Problem }>()
  private readonly pools = new WeakMap<Environment, WarmPoolState>()
  private started = new WeakSet<Environment>()

  /** `review` is told of each object whose conditions may have changed. */
  constructor(
    private readonly catalog: Catalog["Type"],
    private readonly review: (ref: ObjectRef) => void
  ) {}

  /** The error of an Environment, or of an object that the Catalog has refused. */
  faultOf(ref: ObjectRef): string | undefined {
    return this.faults.get(describeRef(ref))?.problem.message
  }

  /** Undefined until this very version has been looked at, since an earlier one's pods say nothing of it. */
  poolOf(environment: Environment): WarmPoolState | undefined {
    return this.pools.get(environment)
  }

  /** A pool of size 0 shows in no other way that it works. */
  noteStart(environment: Environment): void {
    this.started.add(environment)
    this.note(environment, true)
  }

  take(problems: ReadonlyArray<Problem>, pools: ReadonlyArray<WarmPoolStatus>): void {
    this.takeFaults(problems)
    const ready = new NameMap<number>()
    for (const pool of pools) ready.set(pool, pool.ready)
    for (const environment of this.catalog.list("Environment")) {
      this.note(environment, Boolean(ready.get(environment.metadata)) || this.started.has(environment))
    }
    this.started = new WeakSet()
  }

  private note(environment: Environment, works: boolean): void {
    const fault = this.faultOf(refOf(environment))
    const before = this.pools.get(environment)
    if (before?.works === works && before.fault === fault) return
    this.pools.set(environment, { works, fault })
    this.review(refOf(environment))
  }

  private takeFaults(problems: ReadonlyArray<Problem>): void {
    const isRefused = (ref: ObjectRef): boolean => Option.isNone(this.catalog.get(ref.kind, ref))
    const before = this.faults
    this.faults = new Map()
    for (const problem of problems) {
      const { kind, namespace, name } = problem
      if (!isKind(kind) || !isError(problem)) continue
      const ref = { kind, namespace, name }
      if (kind === "Environment" || isRefused(ref)) this.faults.set(describeRef(ref), { ref, problem })
    }
    const namespaces = new Set<string>()
    for (const [key, { ref }] of [...before, ...this.faults]) {
      // The Catalog makes a new problem of each new version.
      if (before.get(key)?.problem === this.faults.get(key)?.problem || !isRefused(ref)) continue
      // The optional kinds have controllers of their own.
      if (kinds[ref.kind].status && !kinds[ref.kind].optional) this.review(ref)
      namespaces.add(ref.namespace)
    }
    // A Function that uses such an object quotes its fault.
    for (const namespace of namespaces)
      for (const fn of this.catalog.list("Function", namespace)) this.review(refOf(fn))
  }
}
