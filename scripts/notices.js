import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"

/** Writes the licences of the packages that these bundled files came from, as those licences ask. */
export const writeNotices = (target, files) => {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []))
  const notices = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice)(\.|-|$)/i.test(file))
      .map((file) => readFileSync(join(folder, file), "utf8").trim())
    return [`${name} ${version} (${license})`, ...texts].join("\n\n")
  })
  writeFileSync(target, `${notices.sort().join(`\n\n${"-".repeat(80)}\n\n`)}\n`)
}
