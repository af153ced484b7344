# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts. Tools, images and the running cluster's state lie in $E2E_HOME.
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
D=$(realpath -m "${E2E_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/effission-cluster}")
S=$D/state NODE=e2e NODE_IP=10.244.0.1
CONTROLLERS="cpu cpuacct cpuset memory devices freezer blkio pids systemd" # cgroup v1, one mount each

# The whole environment of everything in the cluster: no proxy settings, no foreign kubeconfig.
CLEAN=(env -i HOME="$S" KUBECONFIG="$S/admin.conf" E2E_HOME="$D"
  PATH="$D/conda/bin:$D/deb/usr/bin:$D/deb/usr/sbin:$(dirname "$(command -v node)"):/usr/sbin:/usr/bin:/sbin:/bin"
  LD_LIBRARY_PATH="$D/deb/usr/lib/x86_64-linux-gnu" XTABLES_LIBDIR="$D/deb/usr/lib/x86_64-linux-gnu/xtables")

join_cgroups() {
  local g
  while read -r g; do echo $BASHPID >"$g/cgroup.procs"; done <"$S/cgroups"
}

running() { [ -e "$S/pid" ] && grep -qsx "$(<"$S/pid")" "$(head -1 "$S/cgroups")/cgroup.procs"; }

require_inside() { [ "$(hostname)" = $NODE ] || { echo "run this through in.sh" >&2; exit 1; }; }
