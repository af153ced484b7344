/** The fields of `effission.yaml`. Editors get their JSON Schema from these, with the descriptions as help. */
import * as Schema from "effect/Schema"
import { ATTEMPTS_MAX, CallDuration } from "../objects/invocation.js"

export const PROJECT_FILES = ["effission.yaml", "effission.yml"] as const
export const ENV_FILE = ".env"

/** A file of that name may also be another tool's, such as Helm's values or what `render` prints. */
export const isProjectText = (text: string): boolean => {
  if (/^functions? *:/im.test(text)) return true
  if (/^kind *:|"kind" *:/im.test(text)) return false
  return /\bhandler"? *:/.test(text) || !/^(?!namespace *:|runtimes *:|builders *:)\w+ *:/m.test(text)
}

const field = <S extends Schema.Schema.Any>(schema: S, description: string) =>
  Schema.optional(schema).annotations({ description })

/** These descriptions finish the sentence "… must be". */
const Whole = Schema.Number.pipe(Schema.int({ description: "a whole number" }))
const atLeast = (least: number) => Whole.pipe(Schema.greaterThanOrEqualTo(least, { description: `${least} or more` }))

const Port = Whole.pipe(Schema.between(1, 65_535, { description: "a port, from 1 to 65535" }))

/** YAML reads `8080` and `true` as no text, and editors would mark them. */
const Word = Schema.Union(Schema.String, Schema.Number, Schema.Boolean)
const Duration = Schema.Union(Schema.String, Whole)
const Texts = Schema.Union(Schema.String, Schema.Array(Schema.String))

const Amounts = Schema.Struct({
  cpu: field(Word, "Cores, such as 0.5 or 500m"),
  memory: field(Word, "Bytes, such as 256Mi")
})

const Async = Schema.Struct({
  attempts: field(
    Whole.pipe(Schema.between(1, ATTEMPTS_MAX, { description: `from 1 to ${ATTEMPTS_MAX}` })),
    "The most attempts at a call. By default 3"
  ),
  backoff: field(CallDuration, "The longest wait after the first attempt, which then doubles. By default 1s"),
  maxAge: field(CallDuration, "After this long a call is not started again. By default 6h"),
  onSuccess: field(Schema.String, "A function that is told of each call that has succeeded"),
  onFailure: field(Schema.String, "A function that is told of each call that is dead")
})

export const ProjectFunction = Schema.Struct({
  handler: field(Schema.String, "A file, or file#export. Its extension picks the runtime"),
  route: field(Texts, '"[METHOD[,METHOD] ]path", or a list of them. A final /* is a prefix. By default /<name>'),
  env: field(Schema.Record({ key: Schema.String, value: Word }), "Variables of this function"),
  secrets: field(Texts, "Names of variables whose values are secret. `dev` reads them from .env"),
  include: field(Texts, "Further files and folders to pack, as patterns from the project's root"),
  external: field(Texts, "Node.js packages to install beside the bundle, since they do not work inside one"),
  timeout: field(Duration, "How long a call may take, such as 30s or 10m. By default 60s"),
  idleTimeout: field(Duration, "How long an idle pod is kept. By default 2m"),
  requestsPerPod: field(atLeast(1), "How many calls a pod takes at once. By default 1, and for an image any number"),
  concurrency: field(atLeast(1), "The most pods. By default 500, and for an image 10"),
  minPods: field(atLeast(0), "Pods that are kept loaded even with no calls"),
  resources: field(
    Schema.Struct({ requests: field(Amounts, "What a pod is sure of"), limits: field(Amounts, "What a pod may use") }),
    "CPU and memory on a cluster. A handler then gets a pool of its own"
  ),
  schedule: field(Schema.String, 'When to call it: a cron expression such as "0 3 * * *", or "@every 10m"'),
  async: field(Schema.Union(Schema.Boolean, Async), "Its routes answer 202 at once, and the call is run from a queue"),
  image: field(Schema.String, "A container image that serves HTTP, in place of a handler"),
  port: field(Port, "The port that the image listens on, which it also gets as $PORT. By default 8080"),
  command: field(Schema.String, "What `dev` runs in place of the image: a server that listens on $PORT")
})
export type ProjectFunction = typeof ProjectFunction.Type

const images = (role: string) => {
  const image = (language: string) => field(Schema.String, `The image of the ${language} ${role}`)
  return Schema.Struct({ node: image("Node.js"), python: image("Python"), php: image("PHP") })
}

export const ProjectFile = Schema.Struct({
  name: field(Schema.String, "What `deploy` knows this project's objects by. By default its folder's name"),
  namespace: field(Schema.String, "The namespace of all functions. By default `default`"),
  runtimes: field(images("runtime"), "Images that the cluster can pull. `dev` pulls none"),
  builders: field(images("builder"), "Images that install the dependencies of functions that need a build"),
  functions: field(Schema.Record({ key: Schema.String, value: ProjectFunction }), "The functions, by name")
}).annotations({ title: "effission.yaml", description: "A short way to write Fission's objects" })
export type ProjectFile = typeof ProjectFile.Type
