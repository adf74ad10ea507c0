# The provisioner's create. A machine is a folder under $CLOUD, with a real agent. The arguments start that agent.
set -e
note() { echo "$EPOCHREALTIME $*" >> "$CHAOS_EVIDENCE"; }

note create "$QUEUEING_MACHINE" "$QUEUEING_RESERVATION" "$QUEUEING_POD"
machine="$CLOUD/$QUEUEING_MACHINE"
mkdir "$machine"
if [ "$QUEUEING_FLAVOR" = fast-boot ]; then sleep 1; else sleep 30; fi

# The agent inherits this lock, by which destroy.sh knows whether it still runs.
exec 9> "$machine/lock"
flock 9
"$@" --data-dir "$machine/agent" >> "$MACHINE_LOG" 2>&1 &
echo $! > "$machine/pid"
note created "$QUEUEING_MACHINE"
