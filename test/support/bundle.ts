import { execFileSync } from "node:child_process"

// Tests start the bundled programs, which must be those of the source under test.
export default () => {
  execFileSync(process.execPath, ["scripts/build.js"], { stdio: "inherit" })
}
