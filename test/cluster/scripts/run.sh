#!/bin/bash
# npm run test:cluster [-- VITEST ARGUMENTS]: starts a cluster, builds the images, runs the tests and tears it down.
# With E2E_KUBECONFIG it uses that cluster instead. It never uses the ambient kubeconfig.
set -euo pipefail
. "$(dirname "$0")/env.sh"
cd "$HERE/../../.."
tests=(node node_modules/vitest/vitest.mjs run --config test/cluster/vitest.config.js "$@")
[ -z "${FISSION_BIN:-}" ] || FISSION_BIN=$(tr , '\n' <<<"$FISSION_BIN" | xargs -d '\n' realpath -e | paste -sd ,)
node scripts/build.js

if [ -n "${E2E_KUBECONFIG:-}" ]; then
  [ -z "${E2E_LOAD_IMAGE:-}" ] || "$HERE/load-images.sh"
  exec "${tests[@]}"
fi

"$HERE/setup.sh"
"$HERE/images.sh"
"$HERE/release.sh"
if running; then
  echo "a test cluster is already running: end it with $HERE/down.sh" >&2
  exit 1
fi
"$HERE/down.sh" # what a killed run left
trap '"$HERE/down.sh"' EXIT
trap 'exit 130' INT TERM HUP
"$HERE/up.sh"
"$HERE/load-images.sh"
# In the background, because the shell runs no trap while it waits for a command in the foreground.
"$HERE/in.sh" env CI="${CI:-}" FISSION_BIN="${FISSION_BIN:-}" FISSION_SOURCE="${FISSION_SOURCE:-}" "${tests[@]}" &
wait $!
