// What the charts share.
import { readFileSync, writeFileSync } from "node:fs"

const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .name { text-anchor: end } .note { fill: #59636e }
  rect, circle { fill: #afb8c1 } .ours { fill: #0969da } .page { fill: #fff } line { stroke: #1f2328 }
  polyline { fill: none; stroke: #afb8c1 }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .note { fill: #9198a1 }
    rect, circle { fill: #57606a } .ours { fill: #4493f8 } .page { fill: #0d1117 } line { stroke: #e6edf3 }
  }`

const at = (path) => new URL(path, import.meta.url)
export const text = (x, y, content, kind = "") =>
  `<text x="${x}" y="${y}" class="${kind}">${content.replace(/[&<]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</text>`

export const resultOf = (name) => JSON.parse(readFileSync(at(`../results/${name}.json`), "utf8"))

export const writeSvg = (name, title, [width, height], shapes) => {
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="100%" height="100%" class="page"/>`,
    ...shapes,
    "</svg>\n"
  ]
  writeFileSync(at(`../../docs/images/${name}.svg`), svg.join("\n"))
}
