"""The bridge's calls to Kubernetes, through lightkube. A patch holds only if the Job is still as it was read."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, cast

import httpx2
import msgspec
import yaml
from lightkube import ALL_NS, ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.config import client_adapter
from lightkube.generic_resource import create_global_resource, create_namespaced_resource
from lightkube.operators import not_in
from lightkube.types import PatchType

from queueing.bridge.jobs import Job
from queueing.bridge.kinds import Kind
from queueing.bridge.kinds.base import Change
from queueing.bridge.paths import copy_of, merge_patch, set_at, value_at
from queueing.manifests.workloads.annotations import QUEUE
from queueing.model.errors import Forbidden, Invalid, QueueingError, Unavailable
from queueing.model.kubernetes import POD_LABEL
from queueing.schemas import Json

log = logging.getLogger(__name__)

NAME = "queueing-bridge"
_REQUESTS_AT_ONCE, _PAGE = 8, 500
_WATCH_SECONDS = 120
"""A watch is opened anew this often, since a connection that was cut without a word looks like a quiet one."""

_RIGHTS = {"Job": "bridge", "Node": "nodes"}
"""By kind, the manifest that lets the bridge list it."""

_NAMESPACES: Any = create_global_resource("", "v1", "Namespace", "namespaces")
_NODES: Any = create_global_resource("", "v1", "Node", "nodes")
_PODS: Any = create_namespaced_resource("", "v1", "Pod", "pods")
_EVENTS: Any = create_namespaced_resource("", "v1", "Event", "events")
_TRAINER = ("trainer.kubeflow.org", "v1alpha1")
_RUNTIMES: dict[str, Any] = {
    "ClusterTrainingRuntime": create_global_resource(*_TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes"),
    "TrainingRuntime": create_namespaced_resource(*_TRAINER, "TrainingRuntime", "trainingruntimes"),
}


class Refused(QueueingError):
    """Kubernetes has answered with an error."""

    def __init__(self, status: int, message: str, without_values: str | None = None) -> None:
        super().__init__(f"Kubernetes answered {status}: {message}")
        self.status = status
        self.without_values = without_values or message
        """The message without the values of invalid fields, which may be secrets."""

    @property
    def is_stale(self) -> bool:
        """The object has changed or gone since it was read."""
        return self.status in (404, 409)


@cache
def _resource(kind: Kind) -> Any:
    return create_namespaced_resource(kind.entry.group, kind.entry.version, kind.name, kind.entry.plural)


class Cluster:
    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        try:
            config = (KubeConfig.from_file(kubeconfig) if kubeconfig else KubeConfig.from_env()).get(context)
            if config is None or config.user is None:
                raise ConfigError("its context names no user")
            self.server = config.cluster.server
            # As for kubectl, a proxy from the environment is not for this machine's loopback.
            is_local = httpx2.URL(self.server).host in ("127.0.0.1", "localhost", "::1")
            options: dict[str, Any] = {"timeout": httpx2.Timeout(30), "trust_env": not is_local}
            self._client = AsyncClient(config, field_manager=NAME, **options)
            self._http = client_adapter.AsyncClient(config, client_adapter.ConnectionParams(**options))
        except (ConfigError, OSError, httpx2.InvalidURL) as error:
            raise Invalid(f"The kubeconfig cannot be used: {error}. Name another with --kubeconfig.") from None
        except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError, RecursionError):
            # The parser's own message could quote a key.
            raise Invalid(f"{kubeconfig or 'The kubeconfig'} is not a valid kubeconfig. Try it with kubectl.") from None
        self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def aclose(self) -> None:
        await self._client.close()
        await self._http.aclose()

    async def identity(self) -> str:
        with self._translated():
            return str((await self._client.get(_NAMESPACES, "kube-system"))["metadata"]["uid"])

    async def check_access(self, kinds: list[Kind], to_nodes: bool) -> None:
        """Raises an error that names what cannot be listed."""
        wanted = [(_resource(each), ALL_NS) for each in kinds] + [(_NODES, None)] * to_nodes
        for resource, namespace in wanted:
            try:
                with self._translated():
                    async for _ in self._client.list(resource, namespace=namespace, chunk_size=1):
                        break
            except Refused as error:
                if error.status == 403:
                    rights = _RIGHTS.get(resource.__name__, "other-kinds")
                    raise Forbidden(f"{error.detail}. Apply deploy/kubernetes/{rights}.yaml.") from None
                if error.status != 404:
                    raise
                raise Invalid(f"The cluster has no kind {resource.__name__}. Install it, or leave it out.") from None

    async def get(self, kind: Kind, namespace: str, name: str) -> Job | None:
        body = await self._find(_resource(kind), namespace, name)
        return _job(kind, body) if body else None

    async def with_runtime(self, job: Job) -> Job:
        """Returns it as it is, if it names no runtime or the cluster lacks that."""
        if (ref := job.kind.runtime_ref(job.body)) and (
            found := await self._find(_RUNTIMES[ref[0]], job.namespace, ref[1])
        ):
            return Job(job.kind, job.body, {"spec": found.get("spec") or {}})
        return job

    async def would_keep(self, job: Job, change: Change) -> bool:
        """Asks by a dry run, since Kubernetes drops a field that a kind's definition lacks without an error."""
        set_at(body := copy_of(job.body), *change)
        tried = await self._patch(job, _resource(job.kind), merge_patch(job.body, body), dry_run=True)
        return value_at(tried.body, *change[0]) is not None

    async def create(self, kind: Kind, body: Json) -> Job:
        return _job(kind, await self._call(self._client.create, _resource(kind)(body)))

    async def update(self, job: Job, body: Json) -> Job:
        return await self._patch(job, _resource(job.kind), patch) if (patch := merge_patch(job.body, body)) else job

    async def patch_status(self, job: Job, status: Json) -> Job:
        return await self._patch(job, _resource(job.kind).Status, {"status": status})

    async def delete(self, job: Job) -> None:
        # lightkube's own `delete` takes no preconditions, and could hit a later Job of the same name.
        path = f"apis/{job.kind.entry.api_version}/namespaces/{job.namespace}/{job.kind.entry.plural}/{job.name}"
        options = {"propagationPolicy": "Background", "preconditions": {"uid": job.uid}}
        answer = await self._call(self._http.request, "DELETE", path, json=options)
        with self._translated():
            if answer.is_error:
                raise ApiError(request=answer.request, response=answer)

    async def pods(self, namespace: str, workload_uid: str, *, with_ended: bool = False) -> list[Json]:
        """Asks the server, and no cache, since quota is released on the answer."""
        fields: Any = None if with_ended else {"status.phase": not_in(["Succeeded", "Failed"])}
        async with self._slots:
            with self._translated():
                found = self._client.list(_PODS, namespace=namespace, labels={POD_LABEL: workload_uid}, fields=fields)
                return [each async for each in found]

    async def record_event(self, job: Job, reason: str, message: str, is_warning: bool) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        event = {
            "metadata": {"namespace": job.namespace, "generateName": f"{job.name[:200].rstrip('.-')}-"},
            "involvedObject": {"apiVersion": job.kind.entry.api_version, **job.ref},
            "type": "Warning" if is_warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": NAME},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        await self._call(self._client.create, _EVENTS(event))

    async def follow_jobs(
        self, kind: Kind, keep: Callable[[Job, bool], None], prune: Callable[[set[str]], None]
    ) -> None:
        await self._follow(_resource(kind), lambda body, is_there: keep(_job(kind, body), is_there), prune)

    async def follow_nodes(self, keep: Callable[[Json, bool], None], prune: Callable[[set[str]], None]) -> None:
        await self._follow(_NODES, keep, prune)

    async def _follow(
        self, resource: Any, keep: Callable[[Json, bool], None], prune: Callable[[set[str]], None]
    ) -> None:
        """Lists, and then watches. It returns when the watch has expired, to be called again.

        `keep` gets each object, and whether it still exists. `prune` gets the uids that a list has found.
        """
        scope: dict[str, Any] = {} if resource is _NODES else {"namespace": ALL_NS, "labels": {QUEUE: None}}
        try:
            with self._translated():
                listing, uids = self._client.list(resource, chunk_size=_PAGE, **scope), set()
                # A list is by name, and Jobs must join their queue by age. As JSON they take little memory meanwhile.
                for _, text in sorted([(_age(each), msgspec.json.encode(each)) async for each in listing]):
                    uids.add((body := msgspec.json.decode(text))["metadata"]["uid"])
                    keep(body, True)
                prune(uids)
                version = listing.resourceVersion
                while True:
                    watch: AsyncIterator[Any] = self._client.watch(resource, resource_version=version, **scope)  # type: ignore[assignment]
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_WATCH_SECONDS), aclosing(cast(AsyncGenerator[Any], watch)):
                            async for type, body in watch:
                                version = body["metadata"]["resourceVersion"]
                                keep(body, type != "DELETED")
        except Refused as error:
            if error.status != 410:
                raise
            log.info("The watch of each %s has expired, so they are listed again", resource.__name__)

    async def _find(self, resource: Any, namespace: str, name: str) -> Json | None:
        try:
            return dict(await self._call(self._client.get, resource, name, namespace=namespace))
        except Refused as error:
            if error.status != 404:
                raise
            return None

    async def _patch(self, job: Job, resource: Any, patch: Json, dry_run: bool = False) -> Job:
        patch["metadata"] = patch.get("metadata", {}) | {"resourceVersion": job.metadata["resourceVersion"]}
        options = {"namespace": job.namespace, "patch_type": PatchType.MERGE, "dry_run": dry_run}
        return _job(job.kind, await self._call(self._client.patch, resource, job.name, patch, **options), job.runtime)

    async def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        async with self._slots:
            with self._translated():
                return await method(*arguments, **options)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            causes = (error.status.details and error.status.details.causes) or ()
            fields = [f"{each.field}: {(each.message or '').partition(':')[0]}" for each in causes if each.field]
            raise Refused(error.status.code or 500, error.status.message or "", "; ".join(fields)) from None
        except httpx2.HTTPStatusError as error:
            raise Refused(error.response.status_code, error.response.reason_phrase) from None
        except (httpx2.HTTPError, OSError, ConfigError, msgspec.DecodeError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(f"The certificate of {self.server} is not trusted; check the kubeconfig") from None
            raise Unavailable(
                f"No answer from Kubernetes at {self.server}: {str(error) or type(error).__name__}"
            ) from None


def _age(body: Json) -> tuple[str, int, str]:
    """A timestamp has whole seconds. Within one, the order of the last writes is the best guess."""
    version = body["metadata"]["resourceVersion"]
    return body["metadata"]["creationTimestamp"], len(version), version


def _job(kind: Kind, body: Json, runtime: Json | None = None) -> Job:
    body["metadata"].pop("managedFields", None)
    return Job(kind, dict(body), runtime)
