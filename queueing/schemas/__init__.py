"""One type for each response of the API. The service builds it, OpenAPI describes it, and the client returns it."""

# ruff: noqa: F403
from queueing.schemas.agents import *
from queueing.schemas.base import Json as Json
from queueing.schemas.base import Schema as Schema
from queueing.schemas.bridges import *
from queueing.schemas.configuration import *
from queueing.schemas.events import *
from queueing.schemas.explanations import *
from queueing.schemas.machines import *
from queueing.schemas.maintenance import *
from queueing.schemas.measurements import *
from queueing.schemas.nodes import *
from queueing.schemas.pipelines import *
from queueing.schemas.reports import *
from queueing.schemas.rollouts import *
from queueing.schemas.tokens import *
from queueing.schemas.workloads import *
