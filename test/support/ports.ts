import { reservePort } from "../../src/layers/local/pods/ports.js"

/** Below the ports that the system hands out unasked, and a block for each worker, so no other test takes one first. */
const FIRST = 12_000 + (Number(process.env["VITEST_POOL_ID"] ?? 0) % 32) * 250
const promised = new Set<number>()

export const freePort = (): Promise<number> => reservePort(FIRST, promised)
