/** Faults that only the throwaway cluster allows. */
import { get, run } from "./kubectl.js"

export const apiServer = (action: "stop" | "start") => run("test/cluster/scripts/api-server.sh", [action])

export const signalContainer = async (namespace: string, pod: string, container: string, signal = "KILL") => {
  const { status } = await get("-n", namespace, "pod", pod)
  const { containerID } = status.containerStatuses.find(({ name }) => name === container)
  await run("ctr", ["-n", "k8s.io", "tasks", "kill", "--all", "-s", signal, containerID.replace("containerd://", "")])
}
