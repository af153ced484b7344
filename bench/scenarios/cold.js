import { coldStarts } from "../support/coldStarts.js"
import { served } from "../support/contenders.js"
import { atMost, size } from "../support/results.js"

const TARGETS = { 50: 0.5, 99: 0.7 }

export default async () => {
  const { rows, share, memory, others } = await coldStarts(size(40, 3), (name, namespace) =>
    served(name, {}, { namespace })
  )
  const against = (name) =>
    Object.entries(TARGETS).map(([percent, limit]) =>
      atMost(`p${percent}, ours ÷ ${name}`, share(name, percent), limit)
    )
  return { rows, targets: [...others.flatMap(against), memory] }
}
