import { readFile } from "node:fs/promises"

const configs = process.env.FISSION_CONFIGS_DIR ?? "/configs"
const secrets = process.env.FISSION_SECRETS_DIR ?? "/secrets"

// Each key of a ConfigMap or Secret is a file, <namespace>/<name>/<key>.
const greeting = await readFile(`${configs}/default/greeting/text`, "utf8")
const token = await readFile(`${secrets}/default/greeting/token`, "utf8")

export default async ({ request }) => {
  // The trigger's {name}. The header holds UTF-8, which Node reads as Latin-1.
  const name = Buffer.from(request.get("X-Fission-Params-Name") ?? "stranger", "latin1").toString()
  return { status: 200, body: { message: `${greeting}, ${name}!`, knowsTheToken: request.query.token === token } }
}
