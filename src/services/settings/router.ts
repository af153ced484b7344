import { submitSettings } from "./calls.js"
import { bytes, duration, integer, onOff, type Settings, text } from "./Setting.js"

export const routerSettings = {
  publicFunctionRoutes: {
    flag: "public-function-routes",
    variable: "EFFISSION_PUBLIC_FUNCTION_ROUTES",
    about: "Serves /fission-function/… on the public port too, as Fission 1.22's CLI and timers need",
    fallback: "false",
    parser: onOff
  },
  nosniff: {
    flag: "nosniff",
    variable: "EFFISSION_NOSNIFF",
    about: "Adds X-Content-Type-Options: nosniff to functions' responses, so that browsers trust their Content-Type",
    fallback: "false",
    parser: onOff
  },
  debug: {
    flag: "debug-errors",
    variable: "DEBUG_ENV",
    about:
      "Shows callers the message of each error that the router makes, and with no cluster the exceptions of functions",
    fallback: "false",
    parser: onOff
  },
  accessLog: {
    flag: "access-log",
    variable: "DISPLAY_ACCESS_LOG",
    about: "Logs one line for each request",
    fallback: "false",
    parser: onOff
  },
  attemptsMax: {
    flag: "attempts",
    variable: "ROUTER_ROUND_TRIP_MAX_RETRIES",
    about: "Attempts in all for a call that cannot have reached its function",
    fallback: "10",
    parser: integer(1)
  },
  startupWaitMs: {
    flag: "startup-wait",
    variable: "EFFISSION_STARTUP_WAIT",
    about: "How long a call may wait for the routes to be read, before it gets 503. At most 1,000 calls wait",
    fallback: "0s",
    parser: duration
  },
  streamIdleMs: {
    flag: "stream-idle",
    variable: "ROUTER_STREAM_IDLE_TIMEOUT",
    about: "How long a stream or a WebSocket may be silent, unless its Function says",
    fallback: "60s",
    parser: duration
  }
} satisfies Settings

export const loginSettings = {
  featureConfig: {
    flag: "feature-config",
    variable: "EFFISSION_FEATURE_CONFIG",
    about: "Fission's feature file, whose auth section turns on JWT authentication. The default may be absent",
    fallback: "/etc/config/config.yaml",
    parser: text
  },
  username: { variable: "AUTH_USERNAME", about: "The user who may log in", fallback: "", parser: text },
  password: { variable: "AUTH_PASSWORD", about: "That user's password", fallback: "", parser: text },
  signingKey: { variable: "JWT_SIGNING_KEY", about: "Signs and checks callers' tokens", fallback: "", parser: text }
} satisfies Settings

export const podClientSettings = {
  connectMs: {
    flag: "connect-timeout",
    variable: "EFFISSION_CONNECT_TIMEOUT",
    about: "How long a pod may take to accept a connection before it counts as lost",
    fallback: "4s",
    parser: duration
  }
} satisfies Settings

export const listenerSettings = {
  headersMax: {
    flag: "headers-max",
    variable: "EFFISSION_HEADERS_MAX",
    about: "The most that a request's line and headers may take",
    fallback: "64KiB",
    parser: bytes
  },
  headersMs: {
    flag: "headers-timeout",
    variable: "EFFISSION_HEADERS_TIMEOUT",
    about: "How long a caller may take to send a request's headers",
    fallback: "30s",
    parser: duration
  },
  keepAliveMs: {
    flag: "keep-alive",
    variable: "EFFISSION_KEEP_ALIVE",
    about: "How long a caller's idle connection stays open. Keep it above your load balancer's",
    fallback: "11m",
    parser: duration
  },
  shutdownDelayMs: {
    flag: "shutdown-delay",
    variable: "EFFISSION_SHUTDOWN_DELAY",
    about: "How long the router still accepts connections after its readiness has begun to fail",
    fallback: "0s",
    parser: duration
  },
  shutdownGraceMs: {
    flag: "shutdown-grace",
    variable: "GRACEFUL_SHUTDOWN_TIMEOUT",
    about: "How long calls in flight may then take to finish",
    fallback: "30s",
    parser: duration
  }
} satisfies Settings

/** All that a command with a router reads, but for its ports. */
export const routerGroups: ReadonlyArray<Settings> = [
  routerSettings,
  loginSettings,
  podClientSettings,
  listenerSettings,
  submitSettings
]
