import type { Server } from "node:http"

/** Stops listening, and drops the connections that remain. */
export const shut = (server: Server): void => {
  server.close()
  server.closeAllConnections()
}
