#!/bin/bash
# in.sh api-server.sh stop|start: kills the API server and keeps it down, or lets it start again and waits for it.
set -euo pipefail
. "$(dirname "$0")/env.sh"
require_inside
case ${1:-} in
stop)
  touch "$S/api-server.held"
  kill -9 "$(<"$S/api-server.pid")"
  ;;
start)
  rm -f "$S/api-server.held"
  until kubectl get --raw /readyz --request-timeout 2s &>/dev/null; do
    [ $SECONDS -lt 120 ] || { echo "the API server did not come back" >&2; exit 1; }
    sleep 0.3
  done
  ;;
*) echo "usage: api-server.sh stop|start" >&2; exit 2 ;;
esac
