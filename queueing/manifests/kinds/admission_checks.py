"""The AdmissionCheck manifest. No error message here repeats a URL or a secret."""

import base64
import re
from collections.abc import Iterator
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from queueing.manifests.fields import Name, PositiveSeconds, text, whole
from queueing.manifests.metadata import Named
from queueing.manifests.problems import Problem, shown
from queueing.manifests.strict import Note, Part
from queueing.model.config.rules import PROVISIONER

WEBHOOK_CONTROLLER = "queueing/webhook"
_KUEUE_CONTROLLERS = ("kueue.x-k8s.io/provisioning-request", "kueue.x-k8s.io/multikueue")
_SECRET = re.compile(r"whsec_((?:[A-Za-z0-9+/]{4}){0,63}[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==))")
_STRONG_SECRET_BYTES = 24
_MOST_SECRETS = 4
Word = Annotated[str, Field(max_length=253), BeforeValidator(text)]


class Webhook(Part):
    url: str = Field(max_length=2048)
    secret: str | list[str] | None = Field(None, repr=False)
    timeout_seconds: Annotated[int, Field(ge=1, le=60), BeforeValidator(whole)] = 10

    @field_validator("url")
    @classmethod
    def _plain_http_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or " " in url or not url.isprintable():
            raise Problem("must be an http or https URL, such as https://provisioner.example.com/check")
        if "@" in parts.netloc:
            raise Problem("cannot hold a user name or password; remove them, and verify the call's signature instead")
        return url

    @field_validator("secret", mode="before")
    @classmethod
    def _standard_secrets(cls, secret: object) -> str | list[str]:
        if not isinstance(secret, list):
            return _standard_secret(secret)
        if not 1 <= len(secret) <= _MOST_SECRETS:
            raise Problem(f"must list 1 to {_MOST_SECRETS} secrets; to keep the stored ones, leave it out")
        return [_standard_secret(each) for each in secret]

    def notes(self) -> Iterator[Note]:
        secrets = [self.secret] if isinstance(self.secret, str) else self.secret or []
        if any(len(base64.b64decode(each.removeprefix("whsec_"))) < _STRONG_SECRET_BYTES for each in secrets):
            yield ("secret",), f"is short enough to guess; use at least {_STRONG_SECRET_BYTES} random bytes"


def _standard_secret(secret: object) -> str:
    if not isinstance(secret, str) or not _SECRET.fullmatch(secret.strip()):
        raise Problem("must be whsec_ followed by base64; make one with: echo whsec_$(openssl rand -base64 32)")
    return secret.strip()


class Parameters(Part):
    api_group: Word = ""
    kind: Word
    name: Name


class AdmissionCheckSpec(Part):
    dropped = frozenset({"retryDelayMinutes"})  # Kueue never acted on it.

    controller_name: Word
    parameters: Parameters | None = None
    timeout_seconds: PositiveSeconds | None = None
    webhook: Webhook | None = None

    @model_validator(mode="after")
    def _webhook_goes_with_its_controller(self) -> Self:
        controller = self.controller_name
        if not controller.strip() or not controller.isprintable():
            raise Problem("must name what reports the check, such as example.com/capacity", "controllerName")
        if controller == WEBHOOK_CONTROLLER and not self.webhook:
            raise Problem(f"is required with {WEBHOOK_CONTROLLER}; add it, with a url and a secret", "webhook")
        if controller != WEBHOOK_CONTROLLER and self.webhook:
            raise Problem(f"is called only with controllerName {WEBHOOK_CONTROLLER}; set that, or remove it", "webhook")
        if controller not in (WEBHOOK_CONTROLLER, PROVISIONER) and controller.startswith("queueing/"):
            hint = f"did you mean {WEBHOOK_CONTROLLER} or {PROVISIONER}?"
            raise Problem(f"cannot be {shown(controller)}; {hint}", "controllerName")
        return self

    def notes(self) -> Iterator[Note]:
        if self.controller_name in _KUEUE_CONTROLLERS:
            message = (
                "names a controller of Kueue's, which does not run here: workloads wait until something reports "
                f"this check through the API; report it yourself, or use {WEBHOOK_CONTROLLER} or {PROVISIONER}"
            )
            yield ("controllerName",), message


class AdmissionCheck(Named):
    spec: AdmissionCheckSpec
