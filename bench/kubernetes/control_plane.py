"""A real etcd, kube-apiserver and kube-controller-manager on loopback. There is no scheduler, and no kubelet."""

import json
import os
import secrets
import ssl
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx2

from queueing.local import conda
from queueing.local.child import Program
from queueing.local.ports import free_port
from queueing.local.waiting import eventually

MANIFESTS = Path(__file__).parents[2] / "deploy/kubernetes"
PROGRAMS = "KUBERNETES_PROGRAMS"
"""It may name a folder with the programs. Otherwise conda-forge's are installed, once."""
_PACKAGES = {"etcd": ("etcd", "3"), "kubectl": ("kubernetes-client", "1.34")}


@cache
def program(name: str) -> str:
    if folder := os.environ.get(PROGRAMS):
        return str(Path(folder, name))
    return str(conda.installed(*_PACKAGES.get(name, ("kubernetes-server", "1.34")), f"set {PROGRAMS}") / name)


class ControlPlane:
    """`http` and `kubectl` act as the cluster's admin. `bridge_config` is a kubeconfig with the bridge's account."""

    def __init__(self, folder: Path) -> None:
        self.folder, port = folder, free_port()
        self.url, token = f"https://127.0.0.1:{port}", secrets.token_hex(16)
        self._certificate, key = folder / "server.pem", folder / "server.key"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=apiserver"
        files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self._certificate]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self.admin_config, self.bridge_config = self._kubeconfig("admin", token), folder / "bridge.kubeconfig"
        trusted = ssl.create_default_context(cafile=self._certificate)
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, verify=trusted, trust_env=False, timeout=60)
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd = self._program(
            "etcd",
            f"--data-dir={folder}/etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --unsafe-no-fsync "
            f"--listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}",
        )
        self.apiserver = self._program(
            "kube-apiserver",
            f"--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} "
            f"--tls-cert-file={self._certificate} --tls-private-key-file={key} --token-auth-file={folder}/tokens.csv "
            f"--service-account-key-file={key} --service-account-signing-key-file={key} --authorization-mode=RBAC "
            f"--service-account-issuer={self.url} --service-cluster-ip-range=10.0.0.0/24 "
            "--endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount,TaintNodesByCondition "
            "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true "
            "--shutdown-watch-termination-grace-period=1s",
        )
        self.controllers = self._program(
            "kube-controller-manager",
            f"--kubeconfig={self.admin_config} --leader-elect=false --secure-port=0 --kube-api-qps=5000 "
            "--kube-api-burst=5000 --controllers=job,garbagecollector,ttl-after-finished",
        )

    def launch(self) -> None:
        self.etcd.launch()
        self.apiserver.launch()

    def install(self) -> None:
        """Waits for the API server, and applies the bridge's manifests."""
        self.apiserver.wait_ready()
        self.controllers.launch()
        files = ("bridge", "suspend-on-create", "nodes", "other-kinds", "deployment")
        self.kubectl("apply", *(f"--filename={MANIFESTS / each}.yaml" for each in files))
        self._kubeconfig("bridge", self.kubectl("create", "token", "bridge", "-n", "queueing", "--duration=2h").strip())
        assert eventually(self._has_policies, 30), "The admission policies have no effect"

    def close(self) -> None:
        self.http.close()
        for each in (self.controllers, self.apiserver, self.etcd):
            each.kill()

    def kubectl(self, *arguments: str, input: object = None) -> str:
        command = [program("kubectl"), f"--kubeconfig={self.admin_config}", f"--cache-dir={self.folder}/cache"]
        text = json.dumps(input) if input else ""
        ran = subprocess.run([*command, *arguments], input=text, capture_output=True, text=True, timeout=120)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def bridge(self, url: str, token: str, *flags: str, name: str = "bridge") -> Program:
        """Returns `queueing bridge` for this cluster, not yet started."""
        command = [sys.executable, "-P", "-m", "queueing.cli", "bridge", f"--kubeconfig={self.bridge_config}", *flags]
        environment = {**os.environ, "QUEUEING_URL": url, "QUEUEING_TOKEN": token, "QUEUEING_LOG_FORMAT": "text"}
        bridge = Program(name, self.folder, command, environment, lambda: " gates " in bridge.logged())
        return bridge

    def _program(self, name: str, flags: str) -> Program:
        return Program(name, self.folder, [program(name), *flags.split()], {}, self._is_ready)

    def _is_ready(self) -> bool:
        with suppress(httpx2.TransportError):
            return self.http.get("/readyz").is_success and self.http.get("/api/v1/namespaces/default").is_success
        return False

    def _has_policies(self) -> bool:
        path, trial = "/apis/batch/v1/namespaces/default/jobs?dryRun=All", job("trial", "none")
        created = self.http.post(path, json=trial)
        trial["metadata"]["annotations"] = {"queueing/bridge-state": "{}"}
        is_mutated = created.is_success and created.json()["spec"]["suspend"]
        return is_mutated and "Only the bridge" in self.http.post(path, json=trial).text

    def _kubeconfig(self, user: str, token: str) -> Path:
        config = {
            "clusters": [
                {"name": "it", "cluster": {"server": self.url, "certificate-authority": str(self._certificate)}}
            ],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": user}}],
            "current-context": "it",
        }
        (path := self.folder / f"{user}.kubeconfig").write_text(json.dumps(config))
        return path


def job(name: str, queue: str, cpu: str = "1", **spec: object) -> dict:
    container = {"name": "work", "image": "example.com/work:1", "resources": {"requests": {"cpu": cpu}}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {"kueue.x-k8s.io/queue-name": queue}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}, **spec},
    }
