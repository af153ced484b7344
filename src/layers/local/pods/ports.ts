import { type AddressInfo, connect, createServer } from "node:net"

export const LOOPBACK = "127.0.0.1"

/** The port that could be bound, if any; 0 asks for any. */
const tryPort = (port: number): Promise<number | undefined> =>
  new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(undefined))
    server.listen(port, LOOPBACK, () => {
      const bound = (server.address() as AddressInfo).port
      server.close(() => resolve(bound))
    })
  })

/** The first free port from `first`, or any for 0. It is added to `promised`: its owner may be slow to bind it. */
export const reservePort = async (first: number, promised: Set<number>): Promise<number> => {
  for (let step = 0; step < 1000 && first + step <= 65535; step++) {
    const wanted = first === 0 ? 0 : first + step
    const port = promised.has(wanted) ? undefined : await tryPort(wanted)
    if (port === undefined || promised.has(port)) continue
    promised.add(port)
    return port
  }
  throw new Error("there is no free port")
}

export const accepts = (port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const socket = connect(port, LOOPBACK, () => {
      // A connection to a closed port can meet itself.
      resolve(socket.localPort !== port)
      socket.destroy()
    }).on("error", () => resolve(false))
  })
