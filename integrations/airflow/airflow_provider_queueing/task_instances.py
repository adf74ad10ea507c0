"""What the provider knows of a task instance: which workloads are its own, and what Airflow has done to it."""

import hashlib
import re
from typing import Any

from airflow.sdk import Context
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

INSTANCE, EXECUTION = "airflow/task-instance", "airflow/execution"


def labels_of(context: Context) -> dict[str, str]:
    """Every try has the same INSTANCE. Retries also share the EXECUTION, which changes when the task is cleared."""
    instance = context["ti"]
    return {
        "airflow/dag": _label(instance.dag_id),
        "airflow/task": _label(instance.task_id),
        "airflow/run": _label(instance.run_id),
        INSTANCE: _digest(instance.dag_id, instance.run_id, instance.task_id, instance.map_index),
        # Clearing raises max_tries. A run that is deleted and made again has its old id, but another start.
        EXECUTION: _digest(instance.max_tries, context["dag_run"].start_date),
    }


def workload_name(context: Context) -> str:
    """Each try has an id of its own, whose end is random."""
    instance = context["ti"]
    task = re.sub(r"[^a-z0-9]+", "-", instance.task_id.lower())[:40].strip("-") or "task"
    return f"{task}-{instance.id.hex[-12:]}"


def will_retry(context: Context) -> bool:
    return context["ti"].try_number <= context["ti"].max_tries


def state_of(instance: Any) -> str | None:
    """Asks Airflow for the present state. That of a cleared task is None."""
    states = RuntimeTaskInstance.get_task_states(
        dag_id=instance.dag_id, task_ids=[instance.task_id], run_ids=[instance.run_id], map_index=instance.map_index
    )
    state: str | None = next(iter(states.get(instance.run_id, {}).values()), None)
    return state


def _label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text)[:63].strip("-_.")


def _digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:32]
