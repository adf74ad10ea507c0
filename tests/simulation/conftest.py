import json

import pytest

from queueing.cli.main import exit_code_of
from tests.support import quota_builders as build


@pytest.fixture
def simulate(tmp_path, capsys):
    """The report, or else the error. The manifests are a queue `q` with 4 cpu, unless others are given."""

    def simulate(content, *options, name="trace", manifests=None, output="json"):
        (tmp_path / name).write_bytes(content)
        (tmp_path / "q.json").write_text(json.dumps(manifests or build.queue("q", 4, within="LowerPriority")))
        code = exit_code_of(["simulate", str(tmp_path / name), "-f", str(tmp_path / "q.json"), "-o", output, *options])
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if output == "json" else out

    return simulate
