/**
 * `POST /specialize` on a pod's fetcher. The request is Fission's, with its irregular casing, plus one optional member,
 * `effission`, that Fission's fetcher ignores. The reply adds a body that Fission's executor ignores.
 */
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Variables } from "../objects/variables.js"
import { imageOf } from "../workload/ociImage.js"
import type { Blueprint, Pod } from "../workload/pod.js"
import { policyOf } from "../workload/policy.js"

export const fetcherPort = 8000

/** The folders that the fetcher and the runtime share. */
export const podFolders = { code: "/userfunc", secrets: "/secrets", configs: "/configs" } as const

/** `POST /drained`, with the pod's UID as its body, has our fetcher make this file among the code. It ends the preStop hook. */
export const DRAINED_FILE = ".drained"

/** A runtime keeps this file among the code while work goes on after a response. `/drained` then answers 202. */
export const WORKING_FILE = ".working"

/** Go writes `null` for an empty list, and a hand-written request may leave a field out. */
const or = <A, I>(schema: Schema.Schema<A, I>, fallback: NoInfer<A>) =>
  Schema.optionalWith(schema, { nullable: true, default: () => fallback })
const text = or(Schema.String, "")

/** These become parts of paths, on disk and on the API server. */
const Segment = Schema.String.pipe(
  Schema.pattern(/^[A-Za-z0-9][\w.-]{0,252}$/, { message: () => "must be a plain name, with no slash or leading dot" })
)
const Reference = Schema.Struct({ namespace: Segment, name: Segment })

export const FetchedArchive = Schema.Struct({
  literal: text,
  url: text,
  checksum: or(Schema.Struct({ type: text, sum: text }), { type: "", sum: "" }),
  oci: Schema.optionalWith(
    Schema.Struct({
      image: text,
      digest: text,
      subPath: text,
      imagePullSecrets: or(Schema.Array(Schema.Struct({ name: Segment })), [])
    }),
    { nullable: true }
  )
})
export type FetchedArchive = typeof FetchedArchive.Type

export const SpecializeRequest = Schema.Struct({
  FetchReq: Schema.Struct({
    /** 1 is the deployment archive. The others serve Fission's builder, which has its own fetcher. */
    fetchType: Schema.Literal(1),
    package: Schema.Struct({ ...Reference.fields, resourceVersion: text }),
    filename: Segment,
    secretList: or(Schema.Array(Reference), []),
    configMapList: or(Schema.Array(Reference), []),
    keeparchive: or(Schema.Boolean, false)
  }),
  LoadReq: Schema.Struct({
    filepath: text,
    functionName: text,
    url: text,
    FunctionMetadata: or(Schema.Record({ key: Schema.String, value: Schema.Unknown }), {}),
    envVersion: Schema.Int
  }),
  effission: Schema.optional(
    Schema.Struct({
      /** The last built code, which may be older than the Package on the API server. It also saves reading that. */
      archive: FetchedArchive,
      /** Addresses get reused, so a fetcher that knows its pod's UID refuses a request that is meant for another. */
      podUid: Schema.String,
      /** The headers for a GET of the archive's URL, if the executor has signed that. */
      signature: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
      /** The function's, which also bounds its work after a response. */
      timeoutMs: Schema.optional(Schema.Number),
      /** With no Secret's value. Only `sources` are read, which the executor has held to the tenant rules. */
      variables: Schema.optional(
        Schema.Struct({
          ...Variables.fields,
          sources: Schema.Array(Schema.Struct({ kind: Schema.Literal("Secret", "ConfigMap"), ...Reference.fields }))
        })
      )
    })
  )
})
export type SpecializeRequest = typeof SpecializeRequest.Type

export const specializeRequestOf = (blueprint: Blueprint, pod: Pick<Pod, "uid">): SpecializeRequest => {
  const { fn, environment, archive } = blueprint
  const { namespace, name, uid, resourceVersion, generation, labels, annotations } = fn.metadata
  const pkg = blueprint.package.metadata
  const oci = imageOf(archive)
  const filename = environment.spec.version === 1 ? "user" : "deployarchive"
  const referTo = ({ metadata }: Blueprint["secrets" | "configMaps"][number]): typeof Reference.Type => ({
    namespace: metadata.namespace,
    name: metadata.name
  })
  const sources = blueprint.variables?.sources.map((object) => ({ kind: object.kind, ...referTo(object) }))
  return {
    FetchReq: {
      fetchType: 1,
      package: { namespace: pkg.namespace, name: pkg.name, resourceVersion: pkg.resourceVersion },
      filename,
      secretList: blueprint.secrets.map(referTo),
      configMapList: blueprint.configMaps.map(referTo),
      keeparchive: environment.spec.keeparchive
    },
    LoadReq: {
      filepath: `${podFolders.code}/${filename}`,
      functionName: fn.spec.package.functionName,
      url: "",
      FunctionMetadata: { namespace, name, uid, resourceVersion, generation, labels, annotations },
      envVersion: environment.spec.version
    },
    effission: {
      archive: { literal: archive.literal, url: archive.url, checksum: archive.checksum, ...(oci && { oci }) },
      podUid: pod.uid,
      timeoutMs: policyOf(fn).timeoutMs,
      ...(sources && { variables: { env: fn.spec.env, envFrom: fn.spec.envFrom, sources } })
    }
  }
}

const Loaded = Schema.Struct({
  outcome: Schema.Literal("loaded"),
  fetchMs: Schema.Number,
  loadMs: Schema.Number,
  /** The fetcher of release 0.1 ignores variables, and says that it has loaded the function all the same. */
  variablesSet: Schema.optional(Schema.Boolean)
})

/** What a fetcher has loaded: a digest of the request, its answer, and the function's timeout. */
export const Binding = Schema.Struct({ id: Schema.String, reply: Loaded, timeoutMs: Schema.Number })
export type Binding = typeof Binding.Type

/**
 * - `permanent`: the code, its archive or an object it needs is at fault, and another pod would fail alike.
 * - `passing`: a transient failure. The same request may work later, on this pod or another.
 * - `refused`: this pod is not the one meant, or has had another function. Another pod may work.
 */
const Failed = Schema.Struct({ outcome: Schema.Literal("permanent", "passing", "refused"), message: Schema.String })

const SpecializeReply = Schema.Union(Loaded, Failed)
export type SpecializeReply = typeof SpecializeReply.Type

export const statusOfReply = ({ outcome }: SpecializeReply): number =>
  ({ loaded: 200, permanent: 422, passing: 503, refused: 409 })[outcome]

const decodeReply = Schema.decodeUnknownOption(Schema.parseJson(SpecializeReply))

/** Our fetcher's verdict, or None for a reply that has only its status to go by: Fission's, or a refused signature. */
export const replyOf = (body: string): Option.Option<SpecializeReply> =>
  body.startsWith("{") ? decodeReply(body) : Option.none()
