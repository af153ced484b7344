import { chmodSync, mkdirSync } from "node:fs"
import { apply, ownCluster } from "./kubectl.js"

/**
 * The throwaway cluster has no StorageClass, so this makes a volume that waits for one claim, and gives its folder on
 * the node. Another cluster must have a default StorageClass.
 */
export const provideVolume = async (namespace: string, claim: string, name = claim) => {
  if (!ownCluster) return undefined
  const path = `/var/lib/volumes/${name}`
  mkdirSync(path, { recursive: true })
  // fsGroup does not apply to a folder of the node's.
  chmodSync(path, 0o777)
  const spec = {
    capacity: { storage: "100Gi" },
    accessModes: ["ReadWriteOnce"],
    hostPath: { path },
    claimRef: { namespace, name: claim }
  }
  await apply([{ apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec }])
  return path
}
