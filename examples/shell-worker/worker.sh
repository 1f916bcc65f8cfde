#!/bin/sh
# A background worker with no port: it does a job now and then until told to stop.
trap 'echo "stopping after $jobs jobs"; exit 0' TERM INT

jobs=0
while :; do
  jobs=$((jobs + 1))
  echo "job $jobs done"
  # A shell runs its traps during wait, but not during a command.
  sleep "${INTERVAL:-5}" &
  wait
done
