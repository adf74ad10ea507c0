import time


def wait_until(condition, timeout=30, message=None):
    """Return the condition's first true value. The time limit only turns a hang into a failure."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        if time.monotonic() >= deadline:
            code = getattr(condition, "__code__", None)
            where = f"the condition at {code.co_filename}:{code.co_firstlineno}" if code else repr(condition)
            raise AssertionError(f"Waited {timeout} s in vain for {message or where}")
        time.sleep(pause)
        # Asking costs CPU, which whatever is awaited needs too.
        pause = min(1.5 * pause, 0.05)
    return value
