"""What the bridge needs to know of each kind of work that has a suspend field."""

from collections.abc import Mapping

from queueing.bridge.kinds.app_wrappers import AppWrapper
from queueing.bridge.kinds.base import Kind
from queueing.bridge.kinds.batch import BatchJob
from queueing.bridge.kinds.ray import RayCluster, RayJob
from queueing.bridge.kinds.train_jobs import TrainJob
from queueing.manifests.job_kinds.table import JOB_KINDS

__all__ = ["KINDS", "Kind"]

_SPECIAL = {"Job": BatchJob, "RayJob": RayJob, "RayCluster": RayCluster, "TrainJob": TrainJob, "AppWrapper": AppWrapper}

KINDS: Mapping[str, Kind] = {name: _SPECIAL.get(name, Kind)(name) for name, entry in JOB_KINDS.items() if entry.suspend}
