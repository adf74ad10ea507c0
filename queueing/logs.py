"""Sets up the servers' logging: JSON lines, or plain lines on a terminal. Secrets are masked."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime

from queueing import settings
from queueing.escaping import escaped

FORMAT = "QUEUEING_LOG_FORMAT"

# uvicorn adds the last, which repeats the message with colour codes.
_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+(?=@)|(password=)[^\s&]+|\bqtk_[\w-]{43}")


class JsonLines(logging.Formatter):
    """Writes one JSON object per record. The values in `extra` become fields."""

    def __init__(self, token: str = "") -> None:
        super().__init__()
        self._token = token

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))

    def fields(self, record: logging.LogRecord) -> dict[str, str | float]:
        fields: dict[str, str | float] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": os.getpid(),
            "message": record.getMessage(),
        }
        for name, value in vars(record).items():
            if name not in _NOT_FIELDS and isinstance(value, str | int | float):
                fields.setdefault(name, value)
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return {name: self._masked(value) if isinstance(value, str) else value for name, value in fields.items()}

    def _masked(self, text: str) -> str:
        """Our own messages hold no secret, but a library's message or exception may."""
        return _PASSWORD.sub(r"\1\2***", text.replace(self._token, "***") if self._token else text)


class PlainLines(JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        time, level, logger, _, message = (fields.pop(name) for name in ("time", "level", "logger", "pid", "message"))
        traceback = str(fields.pop("exception", "")).splitlines()
        first = " ".join([f"{time} {str(level).upper()} {logger}: {message}", *(f"{k}={v}" for k, v in fields.items())])
        return "\n  ".join(map(escaped, (first, *traceback)))


def configure() -> None:
    formatters = {"json": JsonLines, "text": PlainLines}
    chosen = os.environ.get(FORMAT, "").strip().lower() or ("text" if sys.stderr.isatty() else "json")
    if chosen not in formatters:
        raise SystemExit(f"{FORMAT} is {chosen!r}. Set it to json or text.")
    handler = logging.StreamHandler()
    handler.setFormatter(formatters[chosen](os.environ.get(settings.ADMIN_TOKEN, "").strip()))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    # Celery would otherwise write two lines for every pass, and httpx one, with its URL, for every hook call.
    for name in ("celery.worker.strategy", "celery.app.trace", "httpx2"):
        logging.getLogger(name).setLevel(logging.WARNING)
