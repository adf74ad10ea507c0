#!/bin/sh
# Undoes create-local.sh, however far that came. Like any destroy, it is safe to repeat.
set -e
machine="${CLOUD:?name a folder for the machines}/$QUEUEING_MACHINE"

if [ -s "$machine/pid" ]; then
    flock -n "$machine/lock" true || kill "$(cat "$machine/pid")"
    flock "$machine/lock" true
fi
rm -rf "$machine"
