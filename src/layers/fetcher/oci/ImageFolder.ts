import { linkSync, mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { remove } from "../files.js"
import { linkOf } from "../zipEntry.js"

type Path = ReadonlyArray<string>

interface Folder {
  readonly type: "folder"
  /** The last layer that had it, or anything in it. */
  layer: number
  readonly children: Map<string, Node>
}
type Node = Folder | { readonly type: "file"; readonly layer: number } | Link
type Link = { readonly type: "link"; readonly layer: number; readonly target: string }

/**
 * A folder on disk as an image's layers change it, lowest first. Paths are normalised. Symbolic links are only noted
 * until `finish`, so that nothing is ever written or removed through one. Its methods throw what `node:fs` throws.
 */
export class ImageFolder {
  layer = 0
  /** Files and folders made so far, those that only a path implies included. */
  entries = 0
  private readonly root: Folder = { type: "folder", layer: 0, children: new Map() }

  constructor(private readonly base: string) {
    mkdirSync(base)
  }

  get isEmpty(): boolean {
    return this.root.children.size === 0
  }

  addFolder(path: Path): Folder {
    return path.reduce((parent: Folder, name, at) => {
      const found = parent.children.get(name)
      if (found?.type === "folder") return Object.assign(found, { layer: this.layer })
      const folder: Folder = { type: "folder", layer: this.layer, children: new Map() }
      mkdirSync(this.replace(parent, path.slice(0, at + 1), folder))
      return folder
    }, this.root)
  }

  /** Gives the place at which to write it. */
  addFile(path: Path): string {
    return this.replace(this.addFolder(path.slice(0, -1)), path, { type: "file", layer: this.layer })
  }

  addLink(path: Path, target: string): void {
    this.replace(this.addFolder(path.slice(0, -1)), path, { type: "link", layer: this.layer, target })
  }

  /** False if the target is no file here. */
  addHardLink(path: Path, target: Path): boolean {
    if (this.find(target)?.type !== "file") return false
    linkSync(join(this.base, ...target), this.addFile(path))
    return true
  }

  /** Removes what lower layers put at a path, or with `within` only what they put in it. */
  whiteOut(path: Path, within: boolean): void {
    const node = this.find(path)
    const parent = this.find(path.slice(0, -1))
    if (node !== undefined && parent?.type === "folder" && node !== parent && !within && node.layer < this.layer) {
      parent.children.delete(path.at(-1) ?? "")
      remove(join(this.base, ...path))
    } else if (node?.type === "folder") for (const name of node.children.keys()) this.whiteOut([...path, name], false)
  }

  /** Makes the links, and gives a warning for each that points outside. */
  finish(folder = this.root, path: Path = []): Array<string> {
    return [...folder.children].flatMap(([name, node]) => {
      if (node.type !== "link") return node.type === "folder" ? this.finish(node, [...path, name]) : []
      const { target, skipped } = linkOf({ path: [...path, name].join("/") }, Buffer.from(node.target))
      if (skipped === undefined) symlinkSync(target, join(this.base, ...path, name))
      return skipped ?? []
    })
  }

  private find(path: Path): Node | undefined {
    return path.reduce<Node | undefined>(
      (node, name) => (node?.type === "folder" ? node.children.get(name) : undefined),
      this.root
    )
  }

  private replace(parent: Folder, path: Path, node: Node): string {
    const [name = ""] = path.slice(-1)
    const place = join(this.base, ...path)
    if (parent.children.has(name)) remove(place)
    parent.children.set(name, node)
    this.entries++
    return place
  }
}
