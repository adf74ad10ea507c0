"""The routes of agents. With the first four, a program can run the pods of a node."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import Base64Bytes, Field

from queueing import schemas
from queueing.api.auth.permissions import caller_of, credential_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.long_polling import notice_topics
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.wire import json_response
from queueing.manifests import Count, Name, Strict, Text, fields
from queueing.manifests.agent_nodes import Registration
from queueing.manifests.measurements import Measurement, PodMeasurement
from queueing.manifests.problems import Problem
from queueing.model import notices
from queueing.model.access import Right
from queueing.model.errors import Invalid
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import (
    ADDRESS_PATTERN,
    MAX_MESSAGE_LENGTH,
    MAX_REPORTED_BYTES,
    MAX_REPORTS,
    POLL_SECONDS,
    Ending,
    PodEnd,
    Rendezvous,
)
from queueing.service.agents import assignments, measurements, registration, reports
from queueing.store.agents.logs import Piece

router = APIRouter(tags=["Agents"])

_AGENT = "/v1/nodes/{name}/agent"
_ID = "k3f9x2"
_LONGEST_BASE64 = (MAX_REPORTED_BYTES + 2) // 3 * 4
NodeName = Annotated[str, Path(pattern=r"^[a-z0-9][-a-z0-9.]{0,252}$")]
Offset = Annotated[int, Field(ge=0, lt=2**62)]


class OfAgent(Strict):
    agent: Name = Field(description="The id that it registered with")


class PodsQuestion(OfAgent):
    known: dict[str, str | None] = Field(
        {}, description="The `revision` of each pod that it has, by id. Null for one that has ended there"
    )
    wait: float = Field(0, ge=0, le=POLL_SECONDS, description="Seconds to wait for something that it does not know")


class PodRendezvous(Strict):
    address: str = Field(pattern=ADDRESS_PATTERN)
    port: int = Field(ge=1, le=65535)


class PodOutput(Strict):
    offset: Offset = Field(description="How many bytes the pod printed before these")
    data: Base64Bytes = Field(max_length=_LONGEST_BASE64, description="At most 512 KiB")


class PodEnding(Strict):
    ending: Ending
    exit_code: int | None = Field(None, ge=0, le=255)
    message: Text | None = Field(None, max_length=MAX_MESSAGE_LENGTH, description="Words that follow the pod's name")
    output_bytes: Offset = 0
    seconds_ago: float = Field(0, ge=0, le=fields.MAX_SECONDS)
    measured: Measurement | None = Field(None, description="What it has used in all")


class PodStatus(Strict):
    namespace: Name
    name: Name
    uid: Annotated[Text, Field(max_length=64)]
    attempt: Count
    rank: Count
    prepared: bool = False
    rendezvous: PodRendezvous | None = Field(None, description="From rank 0, with `prepared`")
    started: bool = False
    checkpointed_seconds_ago: float | None = Field(
        None, ge=0, le=fields.MAX_SECONDS, description="When its command last said that the work was saved"
    )
    output: PodOutput | None = None
    end: PodEnding | None = None

    def report(self) -> reports.Report:
        meeting, end, output = self.rendezvous, self.end, self.output
        pod = PodReport(
            self.attempt,
            self.rank,
            self.prepared,
            Rendezvous(meeting.address, meeting.port) if meeting else None,
            self.started,
            PodEnd(end.ending, end.exit_code, end.message, end.output_bytes) if end else None,
        )
        piece = Piece(output.offset, output.data) if output else None
        return reports.Report(
            self.namespace,
            self.name,
            self.uid,
            pod,
            end.seconds_ago if end else 0,
            piece,
            self.checkpointed_seconds_ago,
            end.measured if end else None,
        )


class PodReports(OfAgent):
    items: list[PodStatus] = Field(max_length=MAX_REPORTS, fail_fast=True)


class PodMeasurements(OfAgent):
    items: list[PodMeasurement] = Field(max_length=MAX_REPORTS, fail_fast=True)


@router.put(
    _AGENT,
    responses=returns(schemas.Registered),
    openapi_extra=takes(
        Registration, {"Register": {"agent": _ID, "namespaces": ["default"], "allocatable": {"cpu": "8"}}}
    ),
)
@needs(Right.RUN_PODS)
async def register_agent(request: Request, name: NodeName) -> Response:
    """Create or take the Node, and say if it is ready. 409 with the `reason` `NodeTaken` while another has it."""
    try:
        fields.name(name)
    except Problem as problem:
        raise Invalid(f"The node's name {problem.message}", field="name") from None
    body = await body_as(Registration, request, f"The agent of node {name}")
    async with (credential := credential_of(request)).database_slot:
        return json_response(await backend_of(request).register(registration.Arrival(name, body, credential.caller())))


@router.post(
    f"{_AGENT}/leave", responses=returns(schemas.Left), openapi_extra=takes(OfAgent, {"Leave": {"agent": _ID}})
)
@needs(Right.RUN_PODS)
async def leave_node(request: Request, name: NodeName) -> Response:
    """Make the Node not ready, so that it gets no more pods. Those that it has may run until their lease ends."""
    body = await body_as(OfAgent, request, f"The agent of node {name}")
    await call(request, registration.leave, name, body.agent, caller_of(request))
    return json_response(schemas.Left())


@router.post(
    f"{_AGENT}/pods",
    responses=returns(schemas.AssignedPods),
    openapi_extra=takes(PodsQuestion, {"Ask": {"agent": _ID}}),
)
@needs(Right.RUN_PODS)
async def assigned_pods(request: Request, name: NodeName) -> Response:
    """The node's pods, each with a renewed lease. 409 with the `reason` `NotRegistered` if it must register again."""
    asked_at, backend = time.monotonic(), backend_of(request)
    body = await body_as(PodsQuestion, request, f"The agent of node {name}")
    clock = asyncio.get_running_loop().time
    deadline = clock() + body.wait
    with backend.watcher.watch(credential_of(request), notice_topics(notices.of_node(name)), request.receive) as waiter:
        question = assignments.Question(name, body.agent, caller_of(request), body.known, asked_at)
        await waiter.wait(min(deadline, backend.idle_polls.first_read_at(question, clock())))
        while True:
            answer = await backend.assigned_pods(question._replace(caller=caller_of(request)))
            if question.is_news(answer) or not await waiter.wait(deadline):
                if not waiter.signal.is_set():
                    backend.idle_polls.note_answer(name, answer, clock())
                return json_response(answer)


@router.post(
    f"{_AGENT}/reports",
    responses=returns(schemas.ReportsTaken),
    openapi_extra=takes(PodReports, {"None": {"agent": _ID, "items": []}}),
)
@needs(Right.RUN_PODS)
async def report_pods(request: Request, name: NodeName) -> Response:
    """Safe to repeat. A report on a pod that is not the node's, or not of the latest attempt, is dropped."""
    body = await body_as(PodReports, request, f"The agent of node {name}")
    given = [each.report() for each in body.items]
    locked = await call(request, reports.take, name, body.agent, given, caller_of(request))
    return json_response(schemas.ReportsTaken(locked=locked))


@router.post(
    f"{_AGENT}/measurements",
    responses=returns(schemas.MeasurementsTaken),
    openapi_extra=takes(PodMeasurements, {"None": {"agent": _ID, "items": []}}),
)
@needs(Right.RUN_PODS)
async def report_measurements(request: Request, name: NodeName) -> Response:
    """What running pods have used so far. Safe to repeat. A pod that does not run on the node is left out."""
    body = await body_as(PodMeasurements, request, f"The agent of node {name}")
    async with (credential := credential_of(request)).database_slot:
        await backend_of(request).measure(measurements.Report(name, body.agent, body.items, credential.caller()))
    return json_response(schemas.MeasurementsTaken())
