import { integer, onOff, type Settings } from "./Setting.js"

export const inspectSettings = {
  inspect: {
    flag: "inspect",
    variable: "EFFISSION_INSPECT",
    about: "Lets a debugger attach to Node.js functions, and turns all functions' timeouts off",
    fallback: "false",
    parser: onOff
  },
  inspectPort: {
    flag: "inspect-port",
    variable: "EFFISSION_INSPECT_PORT",
    about: "Each Node.js pod takes the first free port from this one for its debugger; 0 takes any",
    fallback: "9229",
    parser: integer(0, 65535)
  }
} satisfies Settings
