#!/bin/sh
# Stands in for a cloud: the machine is a folder under $CLOUD, with an agent that runs on this host.
# docs/how-to/provision-machines.md lists the variables.
set -e
machine="${CLOUD:?name a folder for the machines}/$QUEUEING_MACHINE"
mkdir "$machine"

case $QUEUEING_FLAVOR in
spot) sleep 1 ;;
*) sleep 30 ;;
esac

# The agent inherits this lock, by which destroy-local.sh knows whether it still runs.
exec 9> "$machine/lock"
flock 9
queueing agent --namespace "$QUEUEING_NAMESPACE" --data-dir "$machine/agent" &
echo $! > "$machine/pid"
