import base64
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

KUEUE = "kueue.x-k8s.io/v1beta2"


class Hook:
    """A real HTTP server. It verifies each signature with the specification's own library."""

    def __init__(self):
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        self.calls = []
        self.closing = threading.Event()
        self.provision = lambda call, handler: (202, b"")
        self.release = lambda call, handler: (204, b"")
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call = Webhook(hook.secret).verify(self.rfile.read(int(self.headers["content-length"])), self.headers)
                hook.calls.append(call | {"id": self.headers["webhook-id"], "path": self.path})
                if answer := getattr(hook, call["action"])(call, self):
                    status, body = answer
                    body = body if isinstance(body, bytes) else json.dumps(body).encode()
                    self.send_response(status)
                    self.send_header("content-length", str(len(body)))
                    self.send_header("location", "/elsewhere")
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, *_):
                pass  # The caller hangs up on answers that are late or too long.

        self.server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/hook"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def got(self, action):
        return [call for call in self.calls if call["action"] == action]

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()


class HookedQueue:
    """A namespace whose queue has one flavor for each hook."""

    def __init__(self, http, hooks, timeout=30, quota=4, **spec):
        self.http, self.namespace = http, f"hooks-{secrets.token_hex(4)}"
        self.flavors = [f"{self.namespace}-{index}" for index in range(len(hooks))]
        if len(hooks) > 1:
            spec["concurrentAdmissionPolicy"] = {"migration": {"mode": "HoldFirstAdmission"}}
        flavors = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": quota}]} for name in self.flavors]
        spec |= {
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
            "admissionChecksStrategy": {
                "admissionChecks": [{"name": each, "onFlavors": [each]} for each in self.flavors]
            },
        }
        manifests = [
            self._manifest("ClusterQueue", self.namespace, spec),
            self._manifest("LocalQueue", "main", {"clusterQueue": self.namespace}, namespace=self.namespace),
        ]
        for name, hook in zip(self.flavors, hooks, strict=True):
            webhook = {"url": hook.url, "secret": hook.secret, "timeoutSeconds": timeout}
            manifests.append(self._manifest("ResourceFlavor", name, {}))
            manifests.append(
                self._manifest("AdmissionCheck", name, {"controllerName": "queueing/webhook", "webhook": webhook})
            )
        http.post("/v1/apply", json=manifests).raise_for_status()

    def _manifest(self, kind, name, spec, **metadata):
        return {"apiVersion": KUEUE, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}

    def submit(self, name="w", cpu=1, **more):
        body = {"namespace": self.namespace, "name": name, "queue": "main", "requests": {"cpu": cpu}, **more}
        self.http.post("/v1/workloads", json=body).raise_for_status()

    def path(self, name="w"):
        return f"/v1/namespaces/{self.namespace}/workloads/{name}"

    def get(self, name="w"):
        return self.http.get(self.path(name)).json()

    def admitted(self, name="w"):
        workload = self.http.get(self.path(name), params={"waitFor": "Admitted"}).json()
        assert workload["state"] == "Admitted"
        return workload


@pytest.fixture
def new_hook():
    hooks = []
    yield lambda: hooks.append(Hook()) or hooks[-1]
    for hook in hooks:
        hook.close()


@pytest.fixture
def new_queue():
    """Finishes its workloads afterwards, so that a shared stack does not go on calling hooks that are gone."""
    queues = []
    yield lambda *arguments, **options: queues.append(HookedQueue(*arguments, **options)) or queues[-1]
    for queue in queues:
        if not queue.http.is_closed:
            items = queue.http.get("/v1/workloads", params={"namespace": queue.namespace, "limit": 1000}).json()[
                "items"
            ]
            names = [{"namespace": queue.namespace, "name": each["name"]} for each in items]
            queue.http.post("/v1/workloads/finish", json={"items": names})
