import { randomInt } from "node:crypto"
import { createServer } from "node:net"

export const LOOPBACK = "127.0.0.1"

/**
 * Where to look for a port that a server will bind later. It is below the ports that systems hand out unasked, so no
 * other pod gets it meanwhile, and random, so that two of us on one machine look in different places.
 */
const somePrivatePort = (): number => randomInt(20_000, 31_000)

const isFree = (port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(false))
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)))
  })

/** The first free port from `from`, or any for 0. It is added to `promised`: its owner may be slow to bind it. */
export const reservePort = async (from: number, promised: Set<number>): Promise<number> => {
  const first = from || somePrivatePort()
  for (let port = first; port < Math.min(first + 1000, 65536); port++) {
    // Asked twice, since another pod may be promised it during the wait.
    if (promised.has(port) || !(await isFree(port)) || promised.has(port)) continue
    promised.add(port)
    return port
  }
  throw new Error("there is no free port")
}
