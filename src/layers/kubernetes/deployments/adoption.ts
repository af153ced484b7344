/** Which functions are served by the Deployments that Fission made for them, and how those give way to ours. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { adoptionOf, whyOutdated, whyUnfit } from "../../../domain/deployments/adoption.js"
import { NameMap } from "../../../domain/objects/NameMap.js"
import type { FissionFunction } from "../../../domain/objects/schemas.js"
import type { Declared, FunctionDeployment, Member } from "./FunctionDeployment.js"

const REPLACED = { crashed: false, detail: "Fission's Deployment has been replaced" }

/** Undefined if the Deployment may serve the function. `own` is ours for that function, if anything is known of it. */
const whyNot = (
  state: FunctionDeployment,
  { fn, blueprint, plan }: Declared,
  own: FunctionDeployment | undefined
): string | undefined => {
  const { fissions } = state
  if (fissions === undefined || state.seen === undefined) return "it is gone"
  const { view, adopted, failure } = fissions
  const lasting = failure ?? whyUnfit(view, fn)
  if (lasting !== undefined) return lasting
  if (own?.latest ?? own?.seen) return `the Function has the Deployment ${own?.name}`
  if (plan && Either.isLeft(plan)) return plan.left.join("; ")
  if (blueprint === undefined) return undefined
  const adoption = view.adoption ?? adopted
  if (adoption === undefined) return whyOutdated(view, fn, blueprint.environment)
  return adoption === adoptionOf(blueprint) ? undefined : "the function has changed since it was adopted"
}

export const makeAdoption = () => {
  /** By the UID of the Function, in the place of its name. */
  const byFunction = new NameMap<FunctionDeployment>()
  const of = ({ metadata }: FissionFunction) => byFunction.get({ namespace: metadata.namespace, name: metadata.uid })

  return {
    /** Notes what the watch now shows of one of Fission's Deployments. */
    see: (state: FunctionDeployment): void => {
      const key = { namespace: state.namespace, name: state.fissions?.view.functionUid ?? "" }
      if (state.seen !== undefined) byFunction.set(key, state)
      else if (byFunction.get(key) === state) byFunction.delete(key)
    },

    /** Gives Fission's Deployment if it is to serve the function. Until `isSettled`, the watches may lack objects. */
    choose: (declared: Declared, own: FunctionDeployment | undefined, isSettled: boolean) => {
      const state = of(declared.fn)
      if (state?.fissions === undefined) return undefined
      const refusal = whyNot(state, declared, own)
      if (isSettled && refusal !== undefined) state.fissions.failure = refusal
      else if (isSettled && declared.blueprint) state.fissions.adopted = adoptionOf(declared.blueprint)
      return refusal === undefined ? state : undefined
    },

    /** Pods of Fission's that still run the current revision go on serving until ours are ready to. */
    relieve: (own: FunctionDeployment): Effect.Effect<void> =>
      Effect.sync(() => {
        const earlier = own.declared && of(own.declared.fn)
        if (!earlier || earlier === own) return
        const serving = [...earlier.pods.values()].filter(({ use }: Member) => use === "claimed")
        const ready = own.current.filter(({ view }) => view.ready).length
        if (ready === 0 || ready < Math.min(serving.length, own.latest?.replicas ?? 0)) return
        for (const { view } of serving) earlier.lose(view.uid, REPLACED)
      })
  }
}
