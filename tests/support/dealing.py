"""How pytest-xdist deals the tests out. Only the time that a run takes depends on it."""

from xdist.scheduler import LoadScopeScheduling

# Their files share a browser, a service or a history, which each process that got one of them would build again.
_KEPT_TOGETHER = ("tests/api/web/", "tests/execution/", "tests/service/reporting/", "tests/api/tenants/")
# Begun last, one of these would keep one process busy while the others have nothing left.
_SLOW = (
    "tests/api/web/",
    "tests/end_to_end/docs/",
    "tests/execution/",
    "tests/agent/",
    "tests/end_to_end/faults/",
    "tests/local/",
    "tests/workers/webhooks/",
)


class Dealer(LoadScopeScheduling):
    """Deals whole files or folders, in the order of collection."""

    def __init__(self, config, log):
        config.option.loadscopereorder = False
        super().__init__(config, log)

    def _split_scope(self, nodeid):
        return next(filter(nodeid.startswith, _KEPT_TOGETHER), nodeid.partition("::")[0])


def slow_first(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(folder) for folder in _SLOW])
