/**
 * The objects that we read. Decoding fills every default, so the rest of the code sees `""`, `0` or `[]`, as Go does,
 * and `undefined` only where absence has a meaning of its own.
 */
import * as Schema from "effect/Schema"
import { Conditions } from "./conditions.js"
import { InvocationSpec } from "./invocation.js"
import { Variables } from "./variables.js"

const or = <A, I>(schema: Schema.Schema<A, I>, fallback: NoInfer<A>) =>
  Schema.optionalWith(schema, { default: () => fallback })
const orEmpty = <A, I>(schema: Schema.Schema<A, I>) => or(schema, Schema.decodeUnknownSync(schema)({}))

/** Descriptions finish the sentence "… must be". */
const Whole = Schema.Int.annotations({ description: "a whole number" })
const Count = Whole.pipe(Schema.nonNegative({ description: "0 or more" }))

const text = or(Schema.String, "")
const flag = or(Schema.Boolean, false)
const count = or(Count, 0)
const texts = or(Schema.Array(Schema.String), [])
const textMap = or(Schema.Record({ key: Schema.String, value: Schema.String }), {})
/** A Kubernetes type, or a feature of another component, that passes through us unread. */
const opaque = Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown }))
const conditionsOnly = Schema.optional(Schema.Struct({ conditions: Conditions }))

export const Metadata = Schema.Struct({
  name: Schema.NonEmptyString,
  namespace: or(Schema.String, "default"),
  uid: text,
  resourceVersion: text,
  generation: count,
  creationTimestamp: text,
  labels: textMap,
  annotations: textMap
})
export type Metadata = typeof Metadata.Type

/** An empty namespace means that of the object that refers. */
const Reference = Schema.Struct({ namespace: text, name: Schema.NonEmptyString })

export const FissionFunction = Schema.Struct({
  kind: Schema.tag("Function"),
  metadata: Metadata,
  spec: Schema.Struct({
    environment: orEmpty(Schema.Struct({ namespace: text, name: text })),
    package: orEmpty(
      Schema.Struct({
        packageref: orEmpty(Schema.Struct({ namespace: text, name: text, resourceversion: text })),
        functionName: text
      })
    ),
    secrets: or(Schema.Array(Reference), []),
    configmaps: or(Schema.Array(Reference), []),
    ...Variables.fields,
    InvokeStrategy: orEmpty(
      Schema.Struct({
        StrategyType: or(Schema.String, "execution"),
        ExecutionStrategy: orEmpty(
          Schema.Struct({
            ExecutorType: or(Schema.Literal("poolmgr", "newdeploy", "container"), "poolmgr"),
            MinScale: count,
            MaxScale: count,
            TargetCPUPercent: count,
            SpecializationTimeout: count,
            hpaMetrics: Schema.optional(Schema.Array(Schema.Unknown)),
            hpaBehavior: opaque
          })
        )
      })
    ),
    functionTimeout: count,
    idletimeout: Schema.optional(Count),
    concurrency: or(Whole, 0),
    requestsPerPod: count,
    retainPods: count,
    onceOnly: flag,
    streaming: Schema.optional(
      Schema.Struct({
        protocol: or(Schema.Literal("auto", "sse", "chunked", "websocket"), "auto"),
        idleTimeoutSeconds: count,
        maxDurationSeconds: count
      })
    ),
    invocation: Schema.optional(InvocationSpec),
    resources: opaque,
    podspec: opaque
  }),
  status: conditionsOnly
})
export type FissionFunction = typeof FissionFunction.Type

export const Environment = Schema.Struct({
  kind: Schema.tag("Environment"),
  metadata: Metadata,
  spec: Schema.Struct({
    version: or(Whole.pipe(Schema.between(1, 3, { description: "1, 2 or 3" })), 1),
    runtime: Schema.Struct({ image: text, container: opaque, podspec: opaque }),
    poolsize: count,
    allowedFunctionsPerContainer: or(Schema.Literal("single", "infinite"), "single"),
    terminationGracePeriod: count,
    resources: opaque,
    keeparchive: flag,
    imagepullsecret: text,
    builder: opaque,
    allowAccessToExternalNetwork: flag
  }),
  status: conditionsOnly
})
export type Environment = typeof Environment.Type

export const Archive = Schema.Struct({
  type: text,
  /** Base64. When not empty it wins over `url`. */
  literal: text,
  url: text,
  checksum: orEmpty(Schema.Struct({ type: text, sum: text })),
  oci: Schema.optional(
    Schema.Struct({
      image: text,
      digest: text,
      subPath: text,
      imagePullSecrets: or(Schema.Array(Schema.Struct({ name: Schema.NonEmptyString })), [])
    })
  )
})
export type Archive = typeof Archive.Type

export const Package = Schema.Struct({
  kind: Schema.tag("Package"),
  metadata: Metadata,
  spec: Schema.Struct({
    environment: orEmpty(Schema.Struct({ namespace: text, name: text })),
    deployment: orEmpty(Archive),
    source: orEmpty(Archive),
    buildcmd: text
  }),
  status: orEmpty(
    Schema.Struct({ buildstatus: text, buildlog: text, lastUpdateTimestamp: text, conditions: Conditions })
  )
})
export type Package = typeof Package.Type

const FunctionReference = Schema.Struct({
  type: or(Schema.Literal("name", "function-weights"), "name"),
  name: text,
  functionweights: or(Schema.Record({ key: Schema.String, value: Count }), {})
})

export const HTTPTrigger = Schema.Struct({
  kind: Schema.tag("HTTPTrigger"),
  metadata: Metadata,
  spec: Schema.Struct({
    relativeurl: text,
    prefix: text,
    keepPrefix: flag,
    host: text,
    method: text,
    methods: texts,
    functionref: FunctionReference,
    invocationMode: Schema.optional(Schema.Literal("sync", "async")),
    createingress: flag,
    ingressconfig: orEmpty(Schema.Struct({ annotations: textMap, path: text, host: text, tls: text })),
    corsConfig: Schema.optional(
      Schema.Struct({
        allowOrigins: texts,
        allowMethods: texts,
        allowHeaders: texts,
        exposeHeaders: texts,
        allowCredentials: flag,
        maxAge: text
      })
    ),
    routeConfig: opaque
  }),
  status: conditionsOnly
})
export type HTTPTrigger = typeof HTTPTrigger.Type

// Release 0.1 passed these four kinds on unread, so no field of theirs is required. `domain/triggers` judges them.
export const TimeTrigger = Schema.Struct({
  kind: Schema.tag("TimeTrigger"),
  metadata: Metadata,
  spec: orEmpty(
    Schema.Struct({
      cron: text,
      functionref: orEmpty(FunctionReference),
      method: or(Schema.String, "POST"),
      subpath: or(Schema.String, "/")
    })
  ),
  status: conditionsOnly
})
export type TimeTrigger = typeof TimeTrigger.Type

export const KubernetesWatchTrigger = Schema.Struct({
  kind: Schema.tag("KubernetesWatchTrigger"),
  metadata: Metadata,
  spec: orEmpty(
    Schema.Struct({ namespace: text, type: text, labelselector: textMap, functionref: orEmpty(FunctionReference) })
  ),
  status: conditionsOnly
})
export type KubernetesWatchTrigger = typeof KubernetesWatchTrigger.Type

export const MessageQueueTrigger = Schema.Struct({
  kind: Schema.tag("MessageQueueTrigger"),
  metadata: Metadata,
  spec: orEmpty(
    Schema.Struct({
      mqtkind: text,
      messageQueueType: text,
      functionref: orEmpty(FunctionReference),
      topic: text,
      respTopic: text,
      errorTopic: text,
      maxRetries: or(Whole, 0),
      contentType: text,
      pollingInterval: Schema.optional(Whole),
      cooldownPeriod: Schema.optional(Whole),
      minReplicaCount: Schema.optional(Whole),
      maxReplicaCount: Schema.optional(Whole),
      metadata: textMap,
      secret: text,
      podspec: opaque
    })
  ),
  status: conditionsOnly
})
export type MessageQueueTrigger = typeof MessageQueueTrigger.Type

export const CanaryConfig = Schema.Struct({
  kind: Schema.tag("CanaryConfig"),
  metadata: Metadata,
  spec: orEmpty(
    Schema.Struct({
      trigger: text,
      newfunction: text,
      oldfunction: text,
      weightincrement: or(Whole, 20),
      duration: or(Schema.String, "2m"),
      failurethreshold: or(Whole, 10),
      failureType: text
    })
  ),
  status: orEmpty(Schema.Struct({ status: text, conditions: Conditions }))
})
export type CanaryConfig = typeof CanaryConfig.Type

export const Secret = Schema.Struct({
  kind: Schema.tag("Secret"),
  metadata: Metadata,
  type: text,
  immutable: flag,
  /** Base64. */
  data: textMap,
  stringData: textMap
})
export type Secret = typeof Secret.Type

export const ConfigMap = Schema.Struct({
  kind: Schema.tag("ConfigMap"),
  metadata: Metadata,
  immutable: flag,
  data: textMap,
  /** Base64. */
  binaryData: textMap
})
export type ConfigMap = typeof ConfigMap.Type

export interface KindRow {
  readonly schema: Schema.Schema.AnyNoContext
  readonly apiVersion: string
  readonly plural: string
  readonly scope: "Namespaced"
  /** Set if the kind has a status, which is written apart from the object. */
  readonly status?: "subresource"
  /** The catalogs that hold every object of the kind. With none, the executor's holds those that Functions name. */
  readonly heldBy: ReadonlyArray<"executor" | "router" | "worker">
  /** A cluster that was set up for release 0.1 may lack its CRD, or our right to read it. All else works without. */
  readonly optional?: true
  /** Fields of Fission's CRD that concern other components, by the path of the mapping that holds them. */
  readonly unread?: Readonly<Record<string, ReadonlyArray<string>>>
  readonly shortNames?: ReadonlyArray<string>
  /** What `kubectl get` shows, as JSON paths by heading. */
  readonly columns?: Readonly<Record<string, string>>
}

const ready = (field: string): string => `.status.conditions[?(@.type=="Ready")].${field}`
const readiness = { Ready: ready("status"), Reason: ready("reason") }

const core = { apiVersion: "v1", scope: "Namespaced", heldBy: [] } as const
const fission = { ...core, apiVersion: "fission.io/v1", status: "subresource", heldBy: ["executor"] } as const
const optional = { ...fission, optional: true } as const

/**
 * The table of kinds, from which the catalogs, the spec reader, the client and the CRDs are made. A kind comes after
 * those that it refers to. A new one also needs its RBAC rule, in the chart's `_rules.tpl`.
 */
const table = {
  Secret: { ...core, schema: Secret, plural: "secrets" },
  ConfigMap: { ...core, schema: ConfigMap, plural: "configmaps" },
  Environment: {
    ...fission,
    schema: Environment,
    plural: "environments",
    columns: { Image: ".spec.runtime.image", Pool: ".spec.poolsize", ...readiness }
  },
  Package: {
    ...fission,
    schema: Package,
    plural: "packages",
    shortNames: ["pkg"],
    columns: { Environment: ".spec.environment.name", Build: ".status.buildstatus", ...readiness }
  },
  Function: {
    ...fission,
    schema: FissionFunction,
    plural: "functions",
    heldBy: ["executor", "router", "worker"],
    unread: { spec: ["tool"] },
    shortNames: ["fn"],
    columns: { Environment: ".spec.environment.name", Package: ".spec.package.packageref.name", ...readiness }
  },
  HTTPTrigger: {
    ...fission,
    schema: HTTPTrigger,
    plural: "httptriggers",
    heldBy: ["executor", "router", "worker"],
    columns: { URL: ".spec.relativeurl", Prefix: ".spec.prefix", Function: ".spec.functionref.name", ...readiness }
  },
  TimeTrigger: {
    ...optional,
    schema: TimeTrigger,
    plural: "timetriggers",
    heldBy: ["executor", "worker"],
    columns: { Cron: ".spec.cron", Function: ".spec.functionref.name", ...readiness }
  },
  KubernetesWatchTrigger: {
    ...optional,
    schema: KubernetesWatchTrigger,
    plural: "kuberneteswatchtriggers",
    heldBy: ["executor", "worker"],
    columns: { Type: ".spec.type", Function: ".spec.functionref.name", ...readiness }
  },
  MessageQueueTrigger: {
    ...optional,
    schema: MessageQueueTrigger,
    plural: "messagequeuetriggers",
    columns: { Type: ".spec.messageQueueType", Topic: ".spec.topic", Function: ".spec.functionref.name", ...readiness }
  },
  CanaryConfig: {
    ...optional,
    schema: CanaryConfig,
    plural: "canaryconfigs",
    columns: { Trigger: ".spec.trigger", New: ".spec.newfunction", Status: ".status.status", ...readiness }
  }
} satisfies Record<string, KindRow>

export const kinds: Readonly<Record<Kind, KindRow>> = table
export const kindNames = Object.keys(table) as ReadonlyArray<Kind>
export const isKind = (kind: string): kind is Kind => Object.hasOwn(table, kind)

export type Kind = keyof typeof table
export type ObjectOf<K extends Kind> = (typeof table)[K]["schema"]["Type"]
export type CatalogObject = ObjectOf<Kind>

export interface ObjectName {
  readonly namespace: string
  readonly name: string
}

/** As in `/fission-function/…`: `hello` in the default namespace, else `team/hello`. */
export const shortName = ({ namespace, name }: ObjectName): string =>
  namespace === "default" ? name : `${namespace}/${name}`

export interface ObjectRef extends ObjectName {
  readonly kind: Kind
}

export const refOf = ({ kind, metadata }: CatalogObject): ObjectRef => ({
  kind,
  namespace: metadata.namespace,
  name: metadata.name
})

/** Serves as a map key and in messages: `Function default/hello`. */
export const describeRef = (ref: ObjectRef): string => `${ref.kind} ${ref.namespace}/${ref.name}`

/** All five parts, always. Reuse of pods is decided by the UID and the revision, never by `resourceVersion`. */
export interface FunctionKey extends ObjectName {
  readonly uid: string
  readonly resourceVersion: string
  readonly generation: number
}
