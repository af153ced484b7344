// What the CRDs say beyond types, by kind and path. From Kubernetes 1.30 on, a stored value that breaks a rule does
// not stop edits elsewhere in its object, so each rule stands on the smallest mapping that holds its fields.
const rule = (rule, message) => (field) => ({ ...field, "x-kubernetes-validations": [{ rule, message }] })

/** So that two managers can each apply their own entries. Kubernetes lets neither an entry nor its key be null. */
const keyedByName = ({ items: { nullable, ...items }, ...list }) => ({
  ...list,
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
  items: { ...items, required: ["name"], properties: { ...items.properties, name: { type: "string" } } }
})

const oneLocation = rule(
  "!has(self.oci) || !has(self.url) || self.url == ''",
  "at most one of literal, url, or oci may be set"
)

const rules = {
  Function: { "spec.secrets": keyedByName, "spec.configmaps": keyedByName },
  Package: { "spec.deployment": oneLocation, "spec.source": oneLocation },
  HTTPTrigger: {
    "spec.corsConfig": rule(
      "!has(self.allowCredentials) || !self.allowCredentials || !has(self.allowOrigins) || !('*' in self.allowOrigins)",
      "allowCredentials cannot go with the origin *, since browsers refuse that: list the origins"
    )
  }
}

const changed = (schema, [key, ...rest], change) =>
  key === undefined
    ? change(schema)
    : { ...schema, properties: { ...schema.properties, [key]: changed(schema.properties[key], rest, change) } }

export const withRules = (kind, schema) =>
  Object.entries(rules[kind] ?? {}).reduce((so, [path, change]) => changed(so, path.split("."), change), schema)
