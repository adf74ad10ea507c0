"""The settings with which each transaction begins. They are local to it, so a transaction pooler may be in between."""

FROZEN_SECONDS = 10.0
"""A process that leaves its transaction waiting this long loses it, and with it its locks."""

_LIMITS = {
    "lock_timeout": "5s",
    "statement_timeout": "55s",  # Before the watchdog cuts the connection, which a busy backend would not notice.
    # This frees the locks of a frozen process that says nothing.
    "idle_in_transaction_session_timeout": f"{FROZEN_SECONDS:g}s",
}
# Every statement here has its index. `statistics` sees to it that Postgres plans anew when a table has grown.
_PLANNING = {
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",  # Unlike an index scan, it does not mark dead entries, and so reads them every time.
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}
SET_UP = "; ".join(
    f"SET LOCAL {name} = '{value}'" for name, value in (_LIMITS | _PLANNING | {"timezone": "UTC", "jit": "off"}).items()
)
ALLOW_SCANS = "; ".join(f"SET LOCAL {name} TO DEFAULT" for name in _PLANNING).encode()

# This frees the locks of a frozen process that has stopped reading. Only Linux has the socket option: on macOS and
# Windows, Postgres would log "not supported" in every transaction. There, `end_frozen_sessions` frees those locks.
IS_ON_LINUX = "strpos(version(), 'linux') > 0"
SET_UP_ON_LINUX = f"SET LOCAL tcp_user_timeout = '{FROZEN_SECONDS:g}s'"
LIMIT_UNREAD_ANSWERS = f"CASE WHEN {IS_ON_LINUX} THEN set_config('tcp_user_timeout', '{FROZEN_SECONDS:g}s', true) END"
"""The same as an expression, for a statement that commits by itself."""
