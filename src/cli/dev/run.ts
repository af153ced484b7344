import { CommandFailed, type Program } from "../command.js"

export const run = (path: string): Program => new CommandFailed({ message: `cannot serve ${path} yet` })
