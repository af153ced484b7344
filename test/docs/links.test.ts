import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...["docs", "examples"].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).flatMap((file) => (file.endsWith(".md") ? join(folder, file) : []))
  )
]
const prose = (page: string) => readFileSync(page, "utf8").replace(/^```[^]*?^```/gm, "")
const anchorsOf = (page: string) =>
  Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-")
  )

it.for(pages)("%s names only files and headings that exist", (page) => {
  const links = Array.from(prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g))
  const dead = links.filter(([, file, anchor]) => {
    const target = file === "" ? page : join(dirname(page), file)
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
  })
  const paths = Array.from(prose(page).matchAll(/`((?:src|test|bench|deploy)\/[\w./-]+)`/g), (match) => match[1])
  expect([...dead.map(([link]) => link), ...paths.filter((path) => !existsSync(path))]).toEqual([])
})

it("the README lists every page of the manual", () => {
  const readme = readFileSync("README.md", "utf8")
  expect(pages.filter((page) => page.startsWith("docs/") && !readme.includes(`(${page})`))).toEqual([])
})
