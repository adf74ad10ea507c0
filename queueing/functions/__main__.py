"""The command that an agent runs for a call. It prints the sealed result, and fails if the function has raised."""

import os
import pickle
import sys
from contextlib import suppress

from queueing.functions import calls, sealing


def main() -> int:
    # The processes that the function starts need neither.
    packed, key = os.environ.pop(calls.CALL), bytes.fromhex(os.environ.pop(calls.KEY))
    # The function may close or redirect its standard output.
    log = os.dup(1)
    result = calls.run(packed)
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    for line in sealing.seal(pickle.dumps(tuple(result)), key):
        os.write(log, line)
    return 0 if result.traceback is None else 1


if __name__ == "__main__":
    sys.exit(main())
