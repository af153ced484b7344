import type * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"

/** The settings of an embedded instance, for what is started after its Layer was built. */
export class InstanceConfig extends Context.Tag("effission/InstanceConfig")<
  InstanceConfig,
  ConfigProvider.ConfigProvider
>() {}
