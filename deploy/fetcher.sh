#!/bin/sh
# Fission's path and command line. It is PID 1, so the container's other processes end with it.
trap 'exit 0' TERM INT
export EFFISSION_FETCHER_IDLE_EXIT="${EFFISSION_FETCHER_IDLE_EXIT:-10s}"
# The fetcher runs little that is hot, so these flags trade the optimising compiler for memory.
node --max-semi-space-size=1 --no-opt --v8-pool-size=1 /app/dist/fetcher.mjs "$@" &
wait $! || exit
# Its work is done, and it has left its socket to another shell. Only `wait` lets the trap run.
while :; do
  sleep 86400 &
  wait $!
done
