import { isLive, type PodView } from "./podView.js"

/** Which pods say that they have each IP. A pod on a lost node goes on saying so after another has been given it. */
export class Addresses {
  private readonly byIp = new Map<string, Set<PodView>>()

  /** Notes a pod's change, and gives the pods whose address has thereby passed to another. */
  move(before: PodView | undefined, after: PodView | undefined): ReadonlyArray<PodView> {
    if (before !== undefined) {
      const holders = this.byIp.get(before.ip)
      if (holders?.delete(before) && holders.size === 0) this.byIp.delete(before.ip)
    }
    if (after === undefined || after.ip === "" || !isLive(after)) return []
    const holders = (this.byIp.get(after.ip) ?? new Set<PodView>()).add(after)
    this.byIp.set(after.ip, holders)
    return [...holders].filter((holder) => this.isDisplaced(holder))
  }

  isDisplaced({ ip, networkedAt }: PodView): boolean {
    for (const holder of this.byIp.get(ip) ?? []) if (holder.networkedAt > networkedAt) return true
    return false
  }
}
