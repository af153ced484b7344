#!/bin/bash
# Fetches the tools into $E2E_HOME, unless they are there. Debian's packages are unpacked, not installed: no daemons.
set -euo pipefail
. "$(dirname "$0")/env.sh"
mkdir -p "$D"; cd "$D"

if [ ! -x conda/bin/helm ]; then
  rm -rf conda
  MAMBA_ROOT_PREFIX=$D/mamba micromamba create -q -y -p "$D/conda" -c conda-forge \
    kubernetes-{server,node,client}=1.34.3 etcd=3.4.16 coredns=1.8.4 kubernetes-helm
fi

# The Gateway API publishes its CRDs in its Go module.
if [ ! -e httproutes.yaml ]; then
  module=$(GOFLAGS=-modcacherw GOPATH=$D/go go mod download -json sigs.k8s.io/gateway-api@v1.5.1 | jq -r .Dir)
  cp "$module/config/crd/standard/gateway.networking.k8s.io_httproutes.yaml" httproutes.yaml
  rm -rf go
fi

# unpack FOLDER APT_ARGUMENTS...: the folder appears only when it is whole.
unpack() {
  [ ! -d "$1" ] || return 0
  [ -n "${updated:-}" ] || { apt-get update -qq; updated=1; }
  rm -rf debs "$1.part"; mkdir -p debs/partial
  apt-get install -y -qq --download-only --reinstall --no-install-recommends -o Dir::Cache::archives="$D/debs" "${@:2}" >/dev/null
  for f in debs/*.deb; do dpkg -x "$f" "$1.part"; done
  rm -rf debs; mv "$1.part" "$1"
}
unpack deb containerd runc containernetworking-plugins iptables nftables busybox-static catatonit buildah
for n in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "deb/usr/sbin/$n"; done

# Told that nothing is installed, apt fetches every dependency: enough for an image.
: >nothing-installed
alone=(-o Dir::State::status="$D/nothing-installed" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
unpack root-python "${alone[@]}" python3-flask
unpack root-php "${alone[@]}" php-cli php-nyholm-psr7
unpack root-python-builder "${alone[@]}" python3-pip
unpack root-php-builder "${alone[@]}" php-cli composer
