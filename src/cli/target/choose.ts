import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { statusSettings } from "../../services/settings/observe.js"
import { read } from "../../services/settings/Setting.js"
import { requireNoKubeconfig, statusUrlOf } from "../status/ask.js"
import { DevTarget } from "./DevTarget.js"
import { isOnCluster, type TargetFlags } from "./flags.js"
import type { Target } from "./Target.js"

/** A command that asks `dev` loads nothing of Kubernetes. */
export const targetOf = (flags: TargetFlags): Layer.Layer<Target, { readonly message: string }> =>
  isOnCluster(flags)
    ? Layer.unwrapEffect(Effect.promise(async () => (await import("./cluster.js")).clusterTarget(flags)))
    : DevTarget

/** Any process's admin port, or a cluster's tenant port. */
export const adminPortOf = Effect.fnUntraced(function* (flags: TargetFlags) {
  if (isOnCluster(flags)) {
    const { clusterAdminPort } = yield* Effect.promise(() => import("./cluster.js"))
    return yield* clusterAdminPort(flags)
  }
  yield* requireNoKubeconfig
  const url = yield* statusUrlOf((yield* read(statusSettings)).url)
  return { name: url.origin, url }
})
