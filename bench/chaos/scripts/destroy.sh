# The provisioner's destroy. For one reservation in five it fails the first time, as a cloud's API may.
set -e
note() { echo "$EPOCHREALTIME $*" >> "$CHAOS_EVIDENCE"; }

note destroy "$QUEUEING_MACHINE"
machine="$CLOUD/$QUEUEING_MACHINE"
if ((QUEUEING_RESERVATION % 5 == 0)) && mkdir "$machine/refused" 2> /dev/null; then
    exit 1
fi
if [ -s "$machine/pid" ]; then
    flock -n "$machine/lock" true || kill "$(cat "$machine/pid")"
    flock "$machine/lock" true
fi
rm -rf "$machine"
note destroyed "$QUEUEING_MACHINE"
