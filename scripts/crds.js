// Writes the CRDs from the table of kinds: `npm run crds`, or into the folder given in place of `deploy`.
import * as JSONSchema from "effect/JSONSchema"
import { build } from "esbuild"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { stringify } from "yaml"
import { withRules } from "./crdRules.js"

const keepUnknown = { "x-kubernetes-preserve-unknown-fields": true }

/**
 * Keeps the types and drops the rest. Go clients write `""` and `null` for what is unset, which an enum or a bound
 * would refuse, and newer Fission releases write fields that we do not know, which pruning would lose.
 */
const structural = (schema) => {
  const type = schema.type ?? schema.anyOf?.find((member) => member.type !== "null")?.type
  if (type === undefined) return keepUnknown
  const typed = { type, nullable: true }
  if (type === "array") return { ...typed, items: structural(schema.items ?? {}) }
  if (type !== "object") return typed
  if (schema.additionalProperties?.type)
    return { ...typed, additionalProperties: structural(schema.additionalProperties) }
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [name, structural(field)])
  return { ...typed, ...keepUnknown, ...(fields.length > 0 && { properties: Object.fromEntries(fields) }) }
}

const fieldsOf = (schema) => {
  const { kind, metadata, ...fields } = structural(JSONSchema.make(schema)).properties
  return fields
}

const crdOf = (kind, { schema, plural, scope, status, shortNames, columns = {} }) => {
  const openAPIV3Schema = { type: "object", ...keepUnknown, properties: fieldsOf(schema) }
  const typeAt = (path) =>
    path.includes("[")
      ? "string"
      : path
          .split(".")
          .slice(1)
          .reduce((at, key) => at.properties[key], openAPIV3Schema).type
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.fission.io` },
    spec: {
      group: "fission.io",
      scope,
      names: { kind, listKind: `${kind}List`, singular: kind.toLowerCase(), plural, shortNames },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          subresources: status === "subresource" ? { status: {} } : undefined,
          additionalPrinterColumns: [
            ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: typeAt(jsonPath), jsonPath })),
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
            // Priority 1 is for `-o wide`.
            ...(columns.Reason
              ? [
                  {
                    name: "Message",
                    type: "string",
                    priority: 1,
                    jsonPath: columns.Reason.replace(/reason$/, "message")
                  }
                ]
              : [])
          ],
          schema: { openAPIV3Schema: withRules(kind, openAPIV3Schema) }
        }
      ]
    }
  }
}

// The compiled module must lie in the project, so that it finds the same copy of Effect as this script.
const compiled = resolve(`dist/objects-${process.pid}.mjs`)
await build({
  entryPoints: ["src/domain/objects/schemas.ts"],
  outfile: compiled,
  bundle: true,
  packages: "external",
  format: "esm"
})
const { kinds } = await import(pathToFileURL(compiled).href).finally(() => rmSync(compiled))

const write = (path, crd) => {
  const file = join(process.argv[2] ?? "deploy", path)
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, `# Written by \`npm run crds\`.\n${stringify(crd, { aliasDuplicateObjects: false })}`)
}

for (const [kind, row] of Object.entries(kinds)) {
  if (row.apiVersion !== "v1") write(`chart/crds/${row.plural}.yaml`, crdOf(kind, row))
}

// Fission 1.22 writes a Package's status with the rest of it, which a subresource would discard.
const { Ready, Reason, ...columns } = kinds.Package.columns
write("packages-crd-fission-1.22.yaml", crdOf("Package", { ...kinds.Package, status: undefined, columns }))
