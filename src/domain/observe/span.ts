/** A length of time, in the unit that suits it. */
export const span = (millis: number): string => {
  if (millis < 9.95) return `${Number(Math.max(0, millis).toFixed(1))} ms`
  if (millis < 999.5) return `${Math.round(millis)} ms`
  if (millis < 9950) return `${Number((millis / 1000).toFixed(1))} s`
  if (millis < 120_000) return `${Math.round(millis / 1000)} s`
  if (millis < 7_200_000) return `${Math.round(millis / 60_000)} min`
  return millis < 172_800_000 ? `${Math.round(millis / 3_600_000)} h` : `${Math.round(millis / 86_400_000)} d`
}
