/** Each answers with the name of its pod. */
export const hostnameIn = {
  node: `module.exports = async () => ({ status: 200, body: require("node:os").hostname() })`,
  python: `import socket\n\ndef main():\n    return socket.gethostname()\n`,
  php: `<?php function handler($context) { $context["response"]->getBody()->write(gethostname()); }`
}

/** Answers with what it was loaded with, and with how many calls its pod is running. */
export const witness = (version: string) => `
const fs = require("node:fs")
const secrets = process.env.FISSION_SECRETS_DIR
const secret = fs.readdirSync(secrets).map((namespace) => fs.readFileSync(secrets + "/" + namespace + "/db/password", "utf8"))[0]
let active = 0
module.exports = async ({ request }) => {
  const running = ++active
  await new Promise((resolve) => setTimeout(resolve, Number(request.query.ms ?? 10)))
  active--
  const pod = require("node:os").hostname()
  return { status: 200, body: { version: ${JSON.stringify(version)}, secret, flavour: process.env.FLAVOUR, pod, running } }
}`

export const secret = (password: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "db" },
  stringData: { password }
})

export const quota = (pods: number) => ({
  apiVersion: "v1",
  kind: "ResourceQuota",
  metadata: { name: "tight" },
  spec: { hard: { pods } }
})
