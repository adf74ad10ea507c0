# The command of every pod. Ten times a second it notes that it is alive, so one that is killed also leaves a record.
# It ends after $TICKS of those, or without $TICKS once the load is closed. Removing the evidence ends it too.
note() { echo "$EPOCHREALTIME $*" >> "$CHAOS_EVIDENCE"; }

note start "$QUEUEING_POD_ID" "$QUEUEING_WORKLOAD" "$QUEUEING_ATTEMPT" "$QUEUEING_RANK" "$QUEUEING_NODE" \
    "${CUDA_VISIBLE_DEVICES:--}" "${ROLLOUT:--}"
[ "$IGNORES_SIGTERM" ] && trap '' TERM
# Reading from a pipe that stays empty is a sleep that starts no process.
exec {empty}<> <(:)
for ((tick = 0; tick < ${TICKS:-tick + 1}; tick++)); do
    [ -e "$CHAOS_EVIDENCE" ] || exit 1
    [ -z "$TICKS$ROLLOUT" ] && [ -e "$CHAOS_EVIDENCE.closed" ] && break
    note alive "$QUEUEING_POD_ID"
    [ "$TICKS" ] && echo "tick $tick"
    read -r -t 0.1 -u "$empty"
done
[ "$FAILS_AT_FIRST" ] && [ "$QUEUEING_ATTEMPT" = 1 ] && exit 3
note succeeded "$QUEUEING_POD_ID"
