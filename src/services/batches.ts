type Batch = (task: () => void) => void

/**
 * A system call pushes our code out of the CPU's caches, so under load it is far cheaper to read every ready socket,
 * then route every call, then write. Tasks keep their order, and one that is alone waits for no other.
 */
export interface Batches {
  /** Runs the task once the event loop has read every socket that is ready. */
  readonly afterReads: Batch
  /** Runs the task once the fibers that are awake have had their turn, and before any further read. */
  readonly afterFibers: Batch
}

const makeBatch = (schedule: (flush: () => void) => unknown): Batch => {
  let tasks: Array<() => void> = []
  const flush = (): void => {
    const due = tasks
    tasks = []
    for (const task of due) task()
  }
  return (task) => void (tasks.push(task) === 1 && schedule(flush))
}

export const makeBatches = (): Batches => ({
  afterReads: makeBatch(setImmediate),
  afterFibers: makeBatch((flush) => process.nextTick(flush))
})
