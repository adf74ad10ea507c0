"""Who stands in a line: variants, each of a shape, as far as one pass has read them."""

from queueing.model.workload import Variant, Workload
from queueing.scheduling.snapshot import StoredShape


class Shape:
    __slots__ = (
        "cluster_queue", "complete", "cursor", "held_back", "key", "lane", "members", "outline", "page", "parked",
        "stored",
    )  # fmt: skip

    def __init__(self, key: int, queue: str, stored: StoredShape | None, page: int) -> None:
        self.key = key
        self.cluster_queue = queue
        self.lane = queue
        self.stored = stored
        self.outline = stored.outline if stored else None
        """None once it has gained a variant, which may stand before the rest."""
        self.parked = False
        self.cursor = 0
        self.page = page
        """How many to read next."""
        self.complete = False
        self.members = 0
        self.held_back = False
        """It has variants that stand in no line, because their LocalQueue is stopped or their namespace not served."""

    @property
    def is_unread(self) -> bool:
        return self.cursor == 0 and not self.complete


class Waiter:
    __slots__ = ("place", "shape", "variant", "waits", "workload")

    def __init__(self, workload: Workload, variant: Variant, shape: Shape) -> None:
        self.workload = workload
        self.variant = variant
        self.shape = shape
        self.place = place_of(variant)
        self.waits = True

    @classmethod
    def outside_the_line(cls, workload: Workload, variant: Variant) -> "Waiter":
        """To plan it as if it were its queue's head."""
        return cls(workload, variant, Shape(0, workload.cluster_queue, None, 0))


def place_of(variant: Variant) -> tuple[int, int, int]:
    return -variant.priority, variant.queue_number, variant.rank
