"""The routes that apply, compare, read and delete configuration objects."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.datastructures import UploadFile

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import call
from queueing.api.openapi import IDEMPOTENCY_KEY, returns
from queueing.api.receiving import body_of, in_a_thread
from queueing.api.wire import MAX_BODY, NameInPath, json_response
from queueing.manifests import KINDS, Bundle, Companions, read_bundle, read_files, read_label_selector
from queueing.model.access import Right
from queueing.model.config.manifest import Key
from queueing.model.errors import Invalid, Unreadable
from queueing.service.config import apply, describe, diff, pruning
from queueing.service.config.companions import stored_companions

router = APIRouter(tags=["Configuration"])

Prune = Annotated[bool, Query(description="For admins: delete what matches `labelSelector`, and is not in the input")]
PruneSelector = Annotated[str | None, Query(alias="labelSelector", max_length=4096, examples=["source=git"])]
InNamespace = Annotated[
    str | None,
    Query(
        pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$", description="For objects that name none. Any other is refused"
    ),
]

_MAX_FILES = 10_000
_FOR_CHECKERS = ("AdmissionCheck", "ResourceFlavor")
_ANSWERS: dict[str, tuple[type[schemas.Schema], type[schemas.Schema]]] = {
    "Budget": (schemas.Budget, schemas.BudgetList),
    "MaintenanceWindow": (schemas.MaintenanceWindow, schemas.MaintenanceWindowList),
    "Node": (schemas.Node, schemas.NodeList),
    "SystemWorkload": (schemas.SystemWorkload, schemas.SystemWorkloadList),
}
_EXAMPLE = """\
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: standard}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: standard
      resources:
      - {name: cpu, nominalQuota: 16}
      - {name: memory, nominalQuota: 64Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: default, name: team}
spec: {clusterQueue: research}
"""
_FILES = {"type": "object", "properties": {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}}
_MANIFESTS = {
    "application/yaml": {"schema": {"type": "string"}, "example": _EXAMPLE},
    "application/json": {"schema": {"type": ["object", "array"], "items": {}}},
    "multipart/form-data": {"schema": _FILES},
}


@router.post(
    "/v1/apply",
    name="apply",
    responses=returns(schemas.Applied),
    openapi_extra={"requestBody": {"required": True, "content": _MANIFESTS}} | IDEMPOTENCY_KEY,
)
@needs(Right.SUBMIT)
async def apply_manifests(
    request: Request,
    dry_run: Annotated[bool, Query(alias="dryRun")] = False,
    prune: Prune = False,
    label_selector: PruneSelector = None,
    namespace: InNamespace = None,
) -> Response:
    """Manifests in any order, all or nothing: YAML documents, a JSON object, array or List, or several files.

    A submitter may apply only work, such as Jobs, of its namespaces.
    """
    selector, bundle = _selector(prune, label_selector), await _bundle(request, namespace)
    key = request.headers.get("idempotency-key")
    applied = await call(request, apply.apply, bundle, dry_run, key, caller_of(request), selector)
    results = [
        schemas.AppliedObject(kind=key.kind, namespace=key.namespace or None, name=key.name, action=action)
        for key, action in applied.actions
    ]
    view = schemas.Applied(results=results, warnings=applied.warnings)
    if notices := bundle.notices():
        view.notices = notices
    return json_response(view)


@router.post(
    "/v1/diff",
    name="diff",
    responses=returns(schemas.Diff),
    openapi_extra={"requestBody": {"required": True, "content": _MANIFESTS}},
)
@needs(Right.ADMINISTER)
async def diff_manifests(
    request: Request, prune: Prune = False, label_selector: PruneSelector = None, namespace: InNamespace = None
) -> Response:
    """What an apply of the same would change, and whom that would evict. It stores nothing."""
    selector, bundle = _selector(prune, label_selector), await _bundle(request, namespace)
    return json_response(await call(request, diff.diff, bundle, caller_of(request), selector))


def _selector(prune: bool, text: str | None) -> pruning.Selector | None:
    if not prune and text is not None:
        raise Invalid("labelSelector chooses what to prune; add prune=true, or leave it out", field="labelSelector")
    return read_label_selector(text or "") if prune else None


async def _bundle(request: Request, namespace: str | None) -> Bundle:
    caller = caller_of(request)
    async with credential_of(request).large_body:
        files = await _files(request)
        companions = Companions(await call(request, stored_companions), caller.default_namespace)
        bundle = await in_a_thread(
            [data for data, _ in files], lambda: read_bundle(read_files(files), namespace, companions)
        )
    if not caller.is_admin:
        bundle.keep_companions_unstored()
    return bundle


async def _files(request: Request) -> list[tuple[bytes, str | None]]:
    content_type = request.headers.get("content-type", "").lower()
    if not (content_type.startswith("multipart/form-data") and "boundary=" in content_type):
        return [(await body_of(request), None)]
    async with request.form(max_files=_MAX_FILES, max_part_size=MAX_BODY) as form:
        if not form:
            raise Unreadable("The form holds no files; send each as a part named files")
        return [
            (await part.read(), part.filename) if isinstance(part, UploadFile) else (part.encode(), field)
            for field, part in form.multi_items()
        ]


def _add_routes(kind: str, plural: str, namespaced: bool) -> None:
    to_read = Right.READ_WORK if kind in _FOR_CHECKERS else Right.READ_QUEUES

    def key_in(request: Request) -> Key:
        return Key(kind, request.path_params.get("namespace", ""), request.path_params["name"])

    @needs(to_read)
    async def list_all(request: Request) -> Response:
        items = await call(
            request, describe.describe_all, kind, request.path_params.get("namespace"), caller_of(request)
        )
        manifests = [schemas.Manifest.of(each) for each in items]
        return json_response(schemas.ManifestList(apiVersion="v1", kind="List", items=manifests))

    @needs(to_read)
    async def get(request: Request, name: NameInPath) -> Response:
        return json_response(await call(request, describe.describe, key_in(request), caller_of(request)))

    @needs(Right.ADMINISTER)
    async def delete(request: Request, name: NameInPath) -> Response:
        """409, with the user's name, while it is in use."""
        return json_response(await call(request, apply.delete, key_in(request)))

    prefix, scope = f"/v1/{plural}", None
    one, many = _ANSWERS.get(kind, (schemas.Manifest, schemas.ManifestList))
    router.add_api_route(prefix, list_all, name=f"list_{plural}", responses=returns(many))
    if namespaced:
        prefix = f"/v1/namespaces/{{namespace}}/{plural}"
        scope = {"parameters": [{"name": "namespace", "in": "path", "required": True, "schema": {"type": "string"}}]}
        router.add_api_route(
            prefix, list_all, name=f"list_namespaced_{plural}", responses=returns(many), openapi_extra=scope
        )
    for method, route in (("GET", get), ("DELETE", delete)):
        router.add_api_route(
            f"{prefix}/{{name}}",
            route,
            methods=[method],
            name=f"{method.lower()}_{kind.lower()}",
            responses=returns(one if method == "GET" else schemas.Manifest),
            openapi_extra=scope,
        )


for _kind, _described in KINDS.items():
    _add_routes(_kind, _described.plural, _described.namespaced)
