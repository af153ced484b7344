import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import { didYouMean } from "../../domain/util/nearest.js"
import { callQueueSettings, deliverySettings } from "../../services/settings/calls.js"
import { archiveSettings, registrySettings } from "../../services/settings/archives.js"
import { internalAuthSettings } from "../../services/settings/internalAuth.js"
import { connectionSettings } from "../../services/settings/kubernetes.js"
import { inspectSettings } from "../../services/settings/local.js"
import { poolSettings, queueSettings } from "../../services/settings/pools.js"
import { routerGroups } from "../../services/settings/router.js"
import type { Settings } from "../../services/settings/Setting.js"
import { specSettings } from "../../services/settings/specs.js"
import { canarySettings, triggerSwitches } from "../../services/settings/triggers.js"

const groups: ReadonlyArray<Settings> = [
  ...routerGroups,
  queueSettings,
  poolSettings,
  callQueueSettings,
  deliverySettings,
  internalAuthSettings,
  { timers: triggerSwitches.timers, canaries: triggerSwitches.canaries },
  canarySettings,
  { kubeconfig: connectionSettings.kubeconfig },
  specSettings,
  archiveSettings,
  registrySettings,
  inspectSettings
]

/** A misspelt limit would otherwise leave its default in force, unseen. */
export const checkSettingNames = (names: ReadonlyArray<string>): Effect.Effect<void, ConfigError.ConfigError> => {
  const known = groups.flatMap((group) => Object.values(group).map(({ variable }) => variable))
  const unknown = names.find((name) => !known.includes(name))
  return unknown === undefined
    ? Effect.void
    : Effect.fail(ConfigError.InvalidData([], `${unknown} is no setting of the library${didYouMean(unknown, known)}`))
}
