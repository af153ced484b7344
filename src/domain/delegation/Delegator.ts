import type { Alarm } from "../util/Timers.js"
import type { Ledger } from "../ledger/Ledger.js"
import type { ObjectName } from "../objects/schemas.js"
import type { RouterStatus } from "../observe/status.js"
import { beatMs, type Frame, type FromExecutor, type FromRouter, type Hello, VERSIONS, type Wire } from "./protocol.js"
import { RouterSession } from "./RouterSession.js"

export interface Connection {
  receive(frame: Frame<FromRouter>): void
  closed(): void
}

export type RouterEvent = "connected" | "left" | "vanished"

/** The executor's side of delegation: a session for each router, and the watch on their silence. */
export class Delegator {
  private readonly sessions = new Map<string, RouterSession>()
  private readonly alarm: Alarm
  private readonly beatMs: number
  private beatDue = Infinity
  onCounted: ((router: string, counted: Extract<FromRouter, { _tag: "Counted" }>) => void) | undefined

  constructor(
    private readonly ledger: Ledger,
    private readonly epoch: number,
    private readonly onEvent: (router: string, event: RouterEvent) => void
  ) {
    this.beatMs = beatMs(ledger.limits.graceMs)
    this.alarm = ledger.timers.alarm(() => this.beat())
  }

  connect(wire: Wire<FromExecutor>): Connection {
    let router = ""
    /** Undefined before its Hello, and once a later connection has taken over. */
    const current = (): RouterSession | undefined => {
      const session = this.sessions.get(router)
      return session?.wire === wire ? session : undefined
    }
    return {
      closed: () => current()?.disconnect(),
      receive: ({ epoch, messages }) => {
        for (const message of messages) {
          if (message._tag === "Hello" && router === "") {
            router = message.router
            this.accept(message, epoch, wire)
          }
          const session = current()
          if (session === undefined) return wire.close()
          session.silentBeats = 0
          if (message._tag === "Report") session.report(message)
          else if (message._tag === "Counted") this.onCounted?.(router, message)
          else if (message._tag === "Announce") {
            session.peer = { router, address: message.address, key: message.key }
            this.sendPeers()
          } else if (message._tag === "Ping") wire.send({ _tag: "Pong", at: message.at })
          else if (message._tag === "Goodbye") this.close(router, session, "left", message.lastSlot)
        }
      }
    }
  }

  routers(): Array<RouterStatus> {
    return Array.from(this.sessions, ([name, { wire, slotCount }]) => ({ name, connected: !!wire, slots: slotCount }))
  }

  /** Gives the number of routers that were asked. */
  count(id: number, fn: ObjectName, path: string): number {
    const wires = [...this.sessions.values()].flatMap(({ wire }) => wire ?? [])
    for (const wire of wires) wire.send({ _tag: "Count", id, fn, path })
    return wires.length
  }

  /** Tells the routers to keep their slots. Says whether any will. */
  leave(): boolean {
    for (const { wire } of this.peers) wire?.send({ _tag: "Leaving" })
    return this.peers.length > 0
  }

  /** With no executor, a warm function is served only if some router holds a slot of it. */
  delegateIdlePods(): void {
    const { peers } = this
    let turn = 0
    for (const pool of this.ledger.pools.values()) {
      const held = [...pool.delegations.all].some(({ slots }) =>
        [...slots].some(({ entry }) => entry.state === "ready")
      )
      if (!held && [...pool.pods].some((entry) => entry.hasRoom)) peers[turn++ % peers.length]?.offer(pool)
    }
  }

  private get peers(): Array<RouterSession> {
    return [...this.sessions.values()].filter(({ peer, wire }) => peer !== undefined && wire !== undefined)
  }

  private sendPeers(): void {
    const all = [...this.sessions.values()].flatMap(({ peer }) => peer ?? [])
    for (const { wire, peer } of this.peers) wire?.send({ _tag: "Peers", peers: all.filter((other) => other !== peer) })
  }

  private accept(hello: Hello, routerEpoch: number, wire: Wire<FromExecutor>): void {
    const version = VERSIONS.findLast((ours) => hello.versions.includes(ours))
    if (version === undefined) {
      const message = `the router speaks protocol versions ${hello.versions.join(", ")}, the executor ${VERSIONS.join(", ")}`
      return wire.send({ _tag: "Rejected", message })
    }
    if (routerEpoch > this.epoch)
      return wire.send({ _tag: "Rejected", message: "this executor is no longer the leader" })
    const session = this.sessions.get(hello.router) ?? new RouterSession(this.ledger)
    if (hello.attempt <= session.attempt) return
    this.sessions.set(hello.router, session)
    session.hello(hello, wire)
    // After the revocations, for it vouches for all that the router still holds.
    wire.send({ _tag: "Welcome", version, graceMs: this.ledger.limits.graceMs, at: hello.at })
    if (this.alarm.at === Infinity) this.schedule()
    this.onEvent(hello.router, "connected")
  }

  private beat(): void {
    // After a stall of our own, the routers' messages are still unread, and they may have to reconnect.
    const stalled = this.ledger.timers.now() - this.beatDue > this.beatMs
    for (const [router, session] of this.sessions) {
      if (stalled) session.silentBeats = 0
      if (session.silentBeats++ * this.beatMs >= this.ledger.limits.graceMs) this.close(router, session, "vanished")
      else session.beat()
    }
    if (this.sessions.size > 0) this.schedule()
  }

  private schedule(): void {
    this.alarm.set((this.beatDue = this.ledger.timers.now() + this.beatMs))
  }

  private close(router: string, session: RouterSession, event: RouterEvent, lastSeen = Infinity): void {
    this.sessions.delete(router)
    this.onEvent(router, event)
    session.close(lastSeen)
    if (session.peer !== undefined) this.sendPeers()
  }
}
