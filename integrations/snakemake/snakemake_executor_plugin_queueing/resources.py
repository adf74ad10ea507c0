"""Turns a job's threads and resources into the fields of a workload."""

from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface

from snakemake_executor_plugin_queueing.settings import ExecutorSettings

_GPU_NAMES = ("gpu", "gpus", "nvidia_gpu")
"""Snakemake's standard name, and those that workflows for other executors use."""
_OWN = ("queueing_queue", "queueing_priority", "queueing_priority_class", "queueing_flavors")


def fields_for(job: JobExecutorInterface, settings: ExecutorSettings) -> dict[str, Any]:
    resources = dict(job.resources.items())
    for name in resources:
        if name.startswith("queueing_") and name not in _OWN:
            raise WorkflowError(f"Rule {job.name} has the unknown resource {name}. Use one of {', '.join(_OWN)}.")
    memory, minutes = _number(job, "mem_mb"), _number(job, "runtime")
    requests = {
        "cpu": max(1, job.threads),
        "memory": memory and f"{memory}M",
        settings.gpu_resource: max(_number(job, name) or 0 for name in _GPU_NAMES),
    }
    priority, priority_class = _priority(job), resources.get("queueing_priority_class")
    flavors = resources.get("queueing_flavors")
    fields = {
        "queue": resources.get("queueing_queue", settings.queue),
        "requests": {name: amount for name, amount in requests.items() if amount},
        "maximumExecutionTimeSeconds": 60 * minutes if minutes else None,
        "priority": settings.priority if priority is None and priority_class is None else priority,
        "priorityClass": priority_class,
        "allowedFlavors": [each.strip() for each in str(flavors).split(",")] if flavors else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _priority(job: JobExecutorInterface) -> int | None:
    """A group has the highest of its jobs'. Snakemake would add them up."""
    priorities = [_number(each, "queueing_priority") for each in getattr(job, "jobs", [job])]
    return max((each for each in priorities if each is not None), default=None)


def _number(job: JobExecutorInterface, resource: str) -> int | None:
    value = job.resources.get(resource)
    try:
        return None if value is None else int(value)
    except ValueError:
        raise WorkflowError(f"The resource {resource} of rule {job.name} must be a number, not {value!r}.") from None
