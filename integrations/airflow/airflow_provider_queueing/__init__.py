"""Runs Airflow tasks as workloads. Airflow imports this module as it starts, so it imports nothing of Airflow's."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    def modules(name: str) -> list[dict[str, Any]]:
        return [{"integration-name": "queueing", "python-modules": [f"{__name__}.{name}"]}]

    return {
        "package-name": "airflow-provider-queueing",
        "name": "queueing",
        "description": "Runs commands under quota, on the agents of a queueing service.",
        "hooks": modules("hooks"),
        "operators": modules("operators"),
        "triggers": modules("triggers"),
        "connection-types": [
            {
                "connection-type": "queueing",
                "hook-class-name": f"{__name__}.hooks.QueueingHook",
                "hook-name": "queueing",
            }
        ],
    }
