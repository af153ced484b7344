import { readdirSync, readFileSync } from "node:fs"
import { format, resolveConfig } from "prettier"
import { expect, it } from "vitest"
import type { Setting } from "../../src/services/settings/Setting.js"

const PAGE = "docs/configuration.md"
const page = readFileSync(PAGE, "utf8")
const modules = import.meta.glob("../../src/services/settings/*.ts", { eager: true })
const commands = Object.values(import.meta.glob("../../src/cli/*/command.ts", { eager: true })).flatMap(Object.values)

const settingsIn = (module: object): Array<Setting<unknown>> =>
  Object.values(module)
    .flatMap((group) => Object.values(group))
    .filter((setting) => typeof setting?.variable === "string")

const cell = (text: string) => text.replaceAll("|", "\\|").replaceAll("<", "\\<")
const code = (text?: string) => (text ? `\`${text.replaceAll("|", "\\|")}\`` : "")

const tableOf = (file: string) => {
  const settings = settingsIn(modules[`../../src/services/settings/${file}.ts`])
  const rows = [...new Map(settings.map((setting) => [setting.variable, setting])).values()].map((setting) => {
    const { flag, variable, fallback, about, parser } = setting
    const takers = commands.filter((command) => flag && variable in command.settings).map((command) => command.name)
    const value = parser.placeholder === "switch" ? "" : ` ${parser.placeholder}`
    return `| ${[code(flag && `--${flag}${value}`), code(variable), code(fallback), takers.join(", "), cell(about)].join(" | ")} |`
  })
  return ["| Flag | Variable | Default | Commands | Meaning |", "|-|-|-|-|-|", ...rows].join("\n")
}

it("the page's tables are those of the code (`npx vitest run test/docs -u` rewrites them)", async () => {
  const filled = page.replace(
    /(<!-- settings: (\w+) -->)\s*(?:\|.*\n)*/g,
    (_, mark, file) => `${mark}\n\n${tableOf(file)}\n\n`
  )
  await expect(await format(filled, { ...(await resolveConfig(PAGE)), filepath: PAGE })).toMatchFileSnapshot(
    `../../${PAGE}`
  )
})

it("every setting, and every variable that the source names, is on the page", () => {
  const sources = ["src", "runtimes"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`))
    .filter((file) => /\.(ts|py|php)$/.test(file))
  const named = sources.flatMap((file) =>
    Array.from(readFileSync(file, "utf8").matchAll(/["'.$]((?:EF)?FISSION_[A-Z_]*[A-Z])\b/g), (match) => match[1])
  )
  const declared = Object.values(modules)
    .flatMap(settingsIn)
    .map((setting) => setting.variable)
  expect(declared).toContain("EFFISSION_QUEUE_MAX")
  expect([...new Set([...named, ...declared])].filter((variable) => !page.includes(`\`${variable}\``))).toEqual([])
})

it("a command's flags differ, and every flag belongs to a command", () => {
  const flagged = Object.values(modules)
    .flatMap(settingsIn)
    .filter((setting) => setting.flag)
  for (const { settings } of commands) {
    const flags = Object.values(settings).flatMap(({ flag }) => flag ?? [])
    expect(flags).toEqual([...new Set(flags)])
  }
  expect(flagged.filter(({ variable }) => !commands.some((command) => variable in command.settings))).toEqual([])
})
