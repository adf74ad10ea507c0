import json
import os
from typing import NamedTuple
from unittest.mock import patch

import pytest

from queueing.cli.main import exit_code_of
from tests.support.service import service

__all__ = ["service"]


class Report(NamedTuple):
    code: int
    output: str

    def of(self, check):
        """Its findings, each as one line."""
        findings = [each for each in json.loads(self.output)["findings"] if each["check"] == check]
        return "\n".join(f"{each['status']}: {each['message']} {each['remedy'] or ''}" for each in findings)

    def checks(self, status):
        return {each["check"] for each in json.loads(self.output)["findings"] if each["status"] == status}


@pytest.fixture
def doctor(capsys):
    """Runs the command in this process. doctor(url=...) sets QUEUEING_URL, and so on."""

    def run(*arguments, output="json", **variables):
        capsys.readouterr()
        with patch.dict(os.environ, {f"QUEUEING_{name.upper()}": value for name, value in variables.items()}):
            code = exit_code_of(["doctor", "-o", output, *map(str, arguments)])
        return Report(code, "".join(capsys.readouterr()))

    return run
