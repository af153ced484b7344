import { type ChildProcessByStdio, spawn } from "node:child_process"
import type { Writable } from "node:stream"

/**
 * Reads `+id` and `-id` lines to keep a list of process groups. Its input ends when we do, however we do; it then
 * kills them and removes the folder. A shell does this in a hundredth of the memory of a second Node.js.
 */
const SCRIPT = `
trap '' HUP INT TERM
groups=' '
while read -r line; do
  id=\${line#?}
  case $line in
    +*) groups="$groups$id " ;;
    -*) groups="\${groups%% $id *} \${groups#* $id }" ;;
  esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
rm -rf -- "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf -- "$1"; }
`

export interface Watchdog {
  readonly watch: (group: number) => void
  /** Ids get reused, so a group that has ended must be forgotten. */
  readonly forget: (group: number) => void
  /** Has it clean up now, and waits for that. */
  readonly close: () => Promise<void>
}

/** Sees to it that no watched process group, and nothing in the folder, outlives this process, even after `kill -9`. */
export const startWatchdog = (folder: string): Watchdog => {
  const groups = new Set<number>()
  let closing = false
  let shell: ChildProcessByStdio<Writable, null, null>
  let ended: Promise<unknown>

  const start = (): void => {
    // In a session of its own, so that a signal to our whole group misses it.
    shell = spawn("/bin/sh", ["-c", SCRIPT, "effission-watchdog", folder], {
      cwd: "/",
      env: { PATH: `/usr/bin:/bin:${process.env["PATH"]}` },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"]
    })
    ended = new Promise((resolve) => shell.on("exit", resolve).on("error", resolve))
    shell.on("exit", (_code, signal) => signal !== null && !closing && start())
    shell.stdin.on("error", () => {})
    for (const group of groups) shell.stdin.write(`+${group}\n`)
  }
  start()

  return {
    watch: (group) => {
      groups.add(group)
      shell.stdin.write(`+${group}\n`)
    },
    forget: (group) => {
      if (groups.delete(group)) shell.stdin.write(`-${group}\n`)
    },
    close: async () => {
      closing = true
      shell.stdin.end()
      await ended
    }
  }
}
