/** As much of an API server as the Layers' logic needs, in memory. `api` is it as a `KubeApi`, with no sockets. */
import { Effect, Layer, Mailbox, Stream } from "effect"
import { resources } from "../../../src/domain/kubernetes/resources.js"
import { clientOn, KubeApi, KubeError } from "../../../src/layers/kubernetes/client/KubeApi.js"
import { ProblemsLive } from "../../../src/layers/observe/Problems.js"
import { quietly } from "../../support/core.js"

const parsePath = (path: string) => {
  const [, namespace, plural, name, subresource] =
    /^\/apis?(?:\/[^/]+)?\/v[12](?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+)(?:\/(status))?)?$/.exec(path)
  return { namespace, plural, name, subresource }
}

const matches = ({ metadata }, { namespace }, selector = "") =>
  (namespace === undefined || metadata.namespace === namespace) &&
  selector
    .split(",")
    .filter(Boolean)
    .every((term) => {
      const [key, value] = term.split(/!?=/)
      if (term.startsWith("!")) return !(term.slice(1) in (metadata.labels ?? {}))
      if (term.includes("!=")) return metadata.labels?.[key] !== value
      return value === undefined ? key in (metadata.labels ?? {}) : metadata.labels?.[key] === value
    })

const merged = (base, patch) => {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch
  const result = { ...base }
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key]
    else if (value !== undefined) result[key] = merged(result[key], value)
  }
  return result
}

export const refuse = (status: number, message = `refused with ${status}`) => new KubeError({ status, message })

const jsonPatched = (object, operations) => {
  const result = structuredClone(object)
  for (const { op, path, value } of operations) {
    const keys = path.split("/").slice(1)
    const key = keys.pop().replaceAll("~1", "/")
    const parent = keys.reduce((inner, each) => inner[each], result)
    if (op === "add") parent[key] = value
    else if ((parent[key] ?? null) !== value) throw refuse(422)
  }
  return result
}

const pluralOf = (kind: string) => resources[kind].plural

export const fakeApiServer = () => {
  const objects = new Map()
  const history = []
  const watchers = new Set<(event) => void>()
  const keyOf = (plural, { namespace = "", name }) => `${plural}/${namespace}/${name}`

  const commit = (plural, metadata, object) => {
    const key = keyOf(plural, metadata)
    const before = objects.get(key)
    const resourceVersion = String(history.length + 1)
    const uid = before?.metadata.uid ?? `uid-${resourceVersion}`
    const isNew = JSON.stringify(object?.spec) !== JSON.stringify(before?.spec)
    const generation = plural === "deployments" ? (before?.metadata.generation ?? 0) + Number(isNew) : undefined
    const after = object && merged(object, { metadata: { ...metadata, uid, resourceVersion, generation } })
    if (after) objects.set(key, after)
    else objects.delete(key)
    history.push({ plural, before, after, resourceVersion })
    for (const watcher of watchers) watcher(history.at(-1))
    return after
  }

  const shaped = (object, accept = "") => (accept.includes("PartialObject") ? { metadata: object.metadata } : object)

  const answer = ({ method = "GET", path, query = {}, body, contentType = "", accept }) => {
    const { plural, subresource, ...where } = parsePath(path)
    if (method === "POST") where.name = body.metadata.name ?? `${body.metadata.generateName}${history.length}`
    if (where.name === undefined) {
      const items = [...objects].filter(
        ([key, it]) => key.startsWith(`${plural}/`) && matches(it, where, query.labelSelector)
      )
      // As a real server does, so that no test depends on which of two writes came first.
      items.sort(([a], [b]) => (a < b ? -1 : 1))
      return { metadata: { resourceVersion: String(history.length) }, items: items.map(([, it]) => shaped(it, accept)) }
    }
    const before = objects.get(keyOf(plural, where))
    if (method === "POST" && before) throw refuse(409)
    if (method === "POST" || contentType.includes("apply")) return commit(plural, where, merged(before, body))
    if (!before) throw refuse(404)
    const expected = body?.metadata?.resourceVersion
    // Deployments and HPAs may be replaced with no precondition.
    const needsVersion = method === "PUT" && !/^(deployments|horizontal)/.test(plural)
    if ((needsVersion || expected) && expected !== before.metadata.resourceVersion) throw refuse(409)
    if (subresource) return commit(plural, where, merged(before, { status: body.status }))
    if (method === "PUT") return commit(plural, where, body)
    if (method === "DELETE") return commit(plural, where, undefined) ?? {}
    if (method === "GET") return before
    return commit(plural, where, contentType.includes("json-patch") ? jsonPatched(before, body) : merged(before, body))
  }

  const watch = ({ path, query, accept }, lines) =>
    Effect.async(() => {
      const { plural, ...where } = parsePath(path)
      const watcher = (event) => {
        const [before, after] = [event.before, event.after].map((it) => it && matches(it, where, query.labelSelector))
        if (event.plural !== plural || !(before || after)) return
        const object = merged(after ? event.after : event.before, {
          metadata: { resourceVersion: event.resourceVersion }
        })
        lines.unsafeOffer([
          { type: !after ? "DELETED" : before ? "MODIFIED" : "ADDED", object: shaped(object, accept) }
        ])
      }
      lines.unsafeOffer([])
      history.slice(Number(query.resourceVersion)).forEach(watcher)
      watchers.add(watcher)
      return Effect.sync(() => watchers.delete(watcher))
    })

  const server = {
    /** Every request so far, as `VERB path`, with the request itself. */
    requests: [],
    /** May fail or hold a request, or run `proceed` and lose its answer. */
    intercept: (_request, proceed) => proceed,
    watches: () => watchers.size,
    put: (...manifests) => manifests.map((it) => commit(pluralOf(it.kind), it.metadata, it)).at(-1),
    remove: ({ kind, metadata }) => commit(pluralOf(kind), metadata, undefined),
    edit: (object, patch) => server.put(merged(objects.get(keyOf(pluralOf(object.kind), object.metadata)), patch)),
    list: (kind) => [...objects].filter(([key]) => key.startsWith(`${pluralOf(kind)}/`)).map(([, object]) => object),
    writes: () => server.requests.filter(({ method }) => method !== "GET").map(({ line }) => line),
    /** The Layers under the code being tested. */
    layer: (settings = {}) =>
      Layer.provideMerge(Layer.merge(Layer.succeed(KubeApi, api), Layer.fresh(ProblemsLive)), quietly(settings))
  }

  const through = (request, proceed) =>
    Effect.suspend(() => {
      const method = request.method ?? "GET"
      const noted = { ...request, method, line: `${method} ${request.path}` }
      server.requests.push(noted)
      return server.intercept(noted, proceed)
    })

  const transport = {
    call: (request) => {
      const proceed = Effect.try({ try: () => answer(request), catch: (error) => error })
      return through(request, Effect.zipRight(Effect.yieldNow(), proceed))
    },
    stream: (request) =>
      Stream.unwrapScoped(
        Effect.gen(function* () {
          const lines = yield* Mailbox.make()
          yield* Effect.forkScoped(Mailbox.into(through(request, watch(request, lines)), lines))
          return Mailbox.toStream(lines)
        })
      )
  }
  const api = clientOn(transport)
  return Object.assign(server, { transport })
}
