"""The DAGs of check_airflow.py. Each runs the script of its run's `conf`, in the folder that is named there."""

from datetime import timedelta

from airflow.sdk import DAG

from airflow_provider_queueing.operators import QueueingOperator

KINDS = {"once": {}, "retried": {"retries": 1}, "limited": {"execution_timeout": timedelta(seconds=8)}}

for mode in ("blocking", "deferred"):
    for kind, arguments in KINDS.items():
        with DAG(f"{mode}_{kind}"):
            QueueingOperator(
                task_id="work",
                command=["sh", "-c", "{{ dag_run.conf.script }}"],
                working_dir="{{ dag_run.conf.folder }}",
                requests={"cpu": "500m"},
                priority="{{ -1 - 2 }}",
                skip_on_exit_code=99,
                deferrable=mode == "deferred",
                retry_delay=timedelta(0),
                **arguments,
            )

with DAG("with_array"):
    QueueingOperator(task_id="work", command=["true"], requests={"cpu": 1}, workload={"array": {"indexes": "0-2"}})
