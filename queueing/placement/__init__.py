"""Which node each pod goes on. Pure, like the scheduler, which reaches it through `Site` alone."""
