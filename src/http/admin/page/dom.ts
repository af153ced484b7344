/** Strings become text nodes and nothing is ever parsed as markup, so a name or a message cannot be anything else. */
export type Child = Node | string | false | undefined | ReadonlyArray<Child>

type Attributes = Readonly<Record<string, string | number>>

const append = (parent: Element, child: Child): void => {
  if (typeof child === "string" || child instanceof Node) parent.append(child)
  else if (child) for (const inner of child) append(parent, inner)
}

const maker =
  (namespace: string) =>
  (tag: string, attributes: Attributes | string = {}, ...children: ReadonlyArray<Child>): Element => {
    const element = document.createElementNS(namespace, tag)
    const named = typeof attributes === "string" ? { class: attributes } : attributes
    for (const [name, value] of Object.entries(named)) if (value !== "") element.setAttribute(name, String(value))
    append(element, children)
    return element
  }

/** A text in place of the attributes is the class. */
export const html = maker("http://www.w3.org/1999/xhtml")
export const svg = maker("http://www.w3.org/2000/svg")

const patchNode = (present: ChildNode, wanted: ChildNode): void => {
  if (present.nodeName !== wanted.nodeName) return present.replaceWith(wanted)
  if (present instanceof Element && wanted instanceof Element) return patch(present, wanted)
  if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue
}

/** Changes only what differs, so that focus, a selection and a tooltip outlast each refresh. */
export const patch = (present: Element, wanted: Element): void => {
  for (const name of present.getAttributeNames()) if (!wanted.hasAttribute(name)) present.removeAttribute(name)
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value)
  }
  const old = [...present.childNodes]
  const fresh = [...wanted.childNodes]
  fresh.forEach((node, index) => {
    const counterpart = old[index]
    if (counterpart === undefined) present.append(node)
    else patchNode(counterpart, node)
  })
  for (const node of old.slice(fresh.length)) node.remove()
}
