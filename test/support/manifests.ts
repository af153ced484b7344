export const environment = (name = "node", spec = {}, metadata = {}) => ({
  apiVersion: "fission.io/v1",
  kind: "Environment" as const,
  metadata: { name, ...metadata },
  spec: { version: 3, poolsize: 3, runtime: { image: `effission-${name}` }, ...spec }
})

export const literalPackage = (name: string, code: string, metadata = {}, environmentName = "node") => ({
  apiVersion: "fission.io/v1",
  kind: "Package" as const,
  metadata: { name, ...metadata },
  spec: {
    environment: { name: environmentName, namespace: metadata.namespace ?? "default" },
    deployment: { type: "literal", literal: Buffer.from(code).toString("base64") }
  },
  status: { buildstatus: "succeeded" }
})

export const ociPackage = (name: string, oci, metadata = {}) => {
  const { status, ...pkg } = literalPackage(name, "", metadata)
  return { ...pkg, spec: { ...pkg.spec, deployment: { type: "oci", oci } } }
}

/** Refers to the Environment `node` and to the Package of its own name, unless `spec` says otherwise. */
export const fissionFunction = (name: string, spec = {}, metadata = {}) => {
  const namespace = metadata.namespace ?? "default"
  return {
    apiVersion: "fission.io/v1",
    kind: "Function" as const,
    metadata: { name, ...metadata },
    spec: {
      environment: { name: "node", namespace },
      package: { packageref: { name, namespace } },
      InvokeStrategy: { StrategyType: "execution", ExecutionStrategy: { ExecutorType: "poolmgr" } },
      ...spec
    }
  }
}

/** Routes `GET` and `POST /<name>` to the Function of its own name, unless `spec` says otherwise. */
export const trigger = (name: string, spec = {}, metadata = {}) => ({
  apiVersion: "fission.io/v1",
  kind: "HTTPTrigger" as const,
  metadata: { name, ...metadata },
  spec: { relativeurl: `/${name}`, methods: ["GET", "POST"], functionref: { type: "name", name }, ...spec }
})

/** A Function at `/<name>`, whose Package packs `<name>/*` as its `source` or as its `deployment`. */
export const packedFunction = (
  name: string,
  environmentName: string,
  functionName: string,
  field = "deployment",
  spec = {}
) => [
  { kind: "ArchiveUploadSpec", name, include: [`${name}/*`] },
  {
    apiVersion: "fission.io/v1",
    kind: "Package",
    metadata: { name },
    spec: { environment: { name: environmentName }, [field]: { type: "url", url: `archive://${name}` }, ...spec }
  },
  fissionFunction(name, { environment: { name: environmentName }, package: { packageref: { name }, functionName } }),
  trigger(name)
]

export const sourcePackage = (name: string, source: Buffer | string, spec = {}, metadata = {}) => ({
  apiVersion: "fission.io/v1",
  kind: "Package" as const,
  metadata: { name, ...metadata },
  spec: {
    environment: { name: "node", namespace: metadata.namespace ?? "default" },
    source: { type: "literal", literal: Buffer.from(source).toString("base64") },
    ...spec
  }
})
