const unitMs = new Map(Object.entries({ ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 }))

/** Reads Go's durations, such as `1h30m`, as milliseconds. Empty text is 0, and anything else that is none is NaN. */
export const goDurationMs = (text: string): number => {
  let millis = 0
  const rest = text.replace(/(\d+(?:\.\d*)?|\.\d+)([a-zµ]+)/gy, (_, amount: string, unit: string) => {
    millis += Number(amount) * (unitMs.get(unit) ?? NaN)
    return ""
  })
  return rest === "" || text === "0" ? millis : NaN
}
