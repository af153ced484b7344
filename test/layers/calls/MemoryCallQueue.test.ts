import { afterAll } from "vitest"
import { MemoryCallQueue } from "../../../src/layers/calls/MemoryCallQueue.js"
import { CONTRACT_SETTINGS, queueContract } from "./contract.js"
import { openQueue } from "./support.js"

const { queue, close } = await openQueue(MemoryCallQueue, CONTRACT_SETTINGS)
afterAll(close)

queueContract(() => queue)
