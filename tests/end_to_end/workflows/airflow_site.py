"""Airflow's API server, scheduler and triggerer as real processes, on loopback."""

import json
import os
import secrets
import signal
import subprocess
from contextlib import suppress

import httpx2

from queueing.local.ports import free_port
from tests.support.waiting import wait_until

_PARTS = {"scheduler": ["--skip-serve-logs"], "triggerer": ["--skip-serve-logs"], "api-server": []}


class Airflow:
    def __init__(self, commands, home, variables):
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        settings = {
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "CORE__PARALLELISM": "3",
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
            "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
            "CORE__TEST_CONNECTION": "Enabled",
            "API__HOST": "127.0.0.1",
            "API__PORT": str(port),
            "API__BASE_URL": url,
            "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
            "SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": "1",
        }
        self.home, self._processes = home, {}
        self._environment = os.environ | {f"AIRFLOW__{name}": value for name, value in settings.items()} | variables
        self._environment |= {"AIRFLOW_HOME": str(home), "PATH": f"{commands}:{os.environ['PATH']}", "no_proxy": "*"}
        self.http = httpx2.Client(base_url=f"{url}/api/v2", trust_env=False, timeout=60)

    def shell(self, script):
        ran = subprocess.run(["sh", "-ec", script], env=self._environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def start(self, *parts):
        for part in parts or _PARTS:
            with (self.home / f"{part}.log").open("a") as log:
                command = ["airflow", part, *_PARTS[part]]
                self._processes[part] = subprocess.Popen(
                    command, env=self._environment, stdout=log, stderr=log, start_new_session=True
                )
        token = wait_until(self._token, 180)
        self.http.headers["Authorization"] = f"Bearer {token}"

    def stop(self, part, number=signal.SIGTERM):
        process = self._processes.pop(part)
        process.send_signal(number)
        process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def close(self):
        self.http.close()
        for part in list(self._processes):
            self.stop(part, signal.SIGKILL)

    def call(self, method, path, body=None):
        response = self.http.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json()

    def trigger(self, dag, **conf):
        run = f"run-{secrets.token_hex(4)}"
        self.call("POST", f"/dags/{dag}/dagRuns", {"dag_run_id": run, "logical_date": None, "conf": conf})
        return Run(self, dag, run)

    def _token(self):
        with suppress(httpx2.TransportError):
            return self.http.get(self.http.base_url.join("/auth/token")).json()["access_token"]
        return None


class Run:
    def __init__(self, airflow, dag, id):
        self._airflow, self.dag, self.id = airflow, dag, id
        self._path = f"/dags/{dag}/dagRuns/{id}"

    def task(self):
        return self._airflow.call("GET", f"{self._path}/taskInstances/work")

    def wait_for_task(self, *states):
        return wait_until(lambda: (task := self.task())["state"] in states and task, 120, f"{states} in {self.dag}")

    def ends_as(self, state):
        """Waits for the run, and checks the state of each of its tasks."""
        wait_until(lambda: self._airflow.call("GET", self._path)["state"] in ("success", "failed"), 180)
        tasks = self._airflow.call("GET", f"{self._path}/taskInstances")["task_instances"]
        assert {each["state"] for each in tasks} == {state}, self.log()
        return tasks

    def mark(self, state):
        self._airflow.call("PATCH", f"{self._path}/taskInstances/work", {"new_state": state})

    def clear(self):
        body = {"dag_run_id": self.id, "dry_run": False, "only_failed": False}
        self._airflow.call("POST", f"/dags/{self.dag}/clearTaskInstances", body)

    def result(self):
        return self._airflow.call("GET", f"{self._path}/taskInstances/work/xcomEntries/return_value")["value"]

    def log(self):
        """The messages and errors of all its tasks' logs, a line for each."""
        files = sorted((self._airflow.home / f"logs/dag_id={self.dag}/run_id={self.id}").rglob("*.log"))
        lines = [line for file in files for line in file.read_text().split("\n")[:-1]]
        entries = [json.loads(line) for line in lines]
        errors = [each["exc_value"] for entry in entries for each in entry.get("error_detail") or ()]
        return "\n".join(["", *(entry["event"] for entry in entries), *errors, ""])
