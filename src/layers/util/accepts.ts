import { connect } from "node:net"

/** Whether a connection is accepted there, within a second. */
export const accepts = (host: string, port: number): Promise<boolean> =>
  new Promise((resolve) => {
    const socket = connect({ host, port, timeout: 1_000 }, () => {
      // A connection to a closed port of this machine can meet itself.
      resolve(socket.localPort !== port || socket.localAddress !== socket.remoteAddress)
      socket.destroy()
    })
    for (const event of ["error", "timeout"]) socket.on(event, () => (socket.destroy(), resolve(false)))
  })
