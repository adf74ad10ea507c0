"""Every example in the README and the docs is run, and each page starts from an empty service."""

import pytest

from tests.end_to_end.docs.pages import LAB, PAGES, blocks_in, blocks_of
from tests.end_to_end.docs.reader import BrokenExample
from tests.support.commands import ROOT

_UP = "tests/local/test_up.py::test_up_uses_the_servers_and_token_that_it_is_given"
_PARTS = "tests/end_to_end/deploy/test_compose.py::test_each_service_runs_with_its_own_command_and_environment"
_PACKAGE = "tests/end_to_end/deploy/test_package.py"
_WHEEL = f"{_PACKAGE}::test_the_wheel_runs_the_demo_and_the_service_beside_a_users_own_packages"
_RESTORE = (
    "tests/service/operations/test_restore.py"
    "::test_a_backup_restores_on_a_new_server_and_nothing_of_the_lost_history_is_handed_out_again"
)
_UNITS = "tests/end_to_end/deploy/test_systemd.py::test_systemd_has_no_objection"
_SNAKEMAKE = "tests/end_to_end/workflows/check_snakemake.py::test_the_snakefile_of_the_docs_finishes"
_AIRFLOW = "tests/end_to_end/workflows/check_airflow.py::test_the_dag_of_the_docs_finishes"
_AGENT_OF_UP = '```sh\nqueueing agent --data-dir "$PWD/agent" &\n```'
"""Two pages start the service with `--agent`, which tests/local/test_up_for_a_lab.py covers."""

COVERED_BY = {
    ("docs/how-to/snakemake.md", "pip install snakemake ./deploy/client ./integrations/snakemake"): [_SNAKEMAKE],
    ("docs/how-to/snakemake.md", "snakemake --executor queueing --jobs 100 --seconds-between-status-checks 1"): [
        _SNAKEMAKE
    ],
    ("docs/how-to/airflow.md", "pip install ./deploy/client ./integrations/airflow"): [_AIRFLOW],
    ("docs/how-to/airflow.md", "from airflow.sdk import DAG"): [_AIRFLOW],
    ("docs/how-to/simulate.md", "TZ=UTC SLURM_TIME_FORMAT=standard \\"): [
        "tests/simulation/test_sacct.py::test_the_sample_has_the_fields_of_the_documented_command"
    ],
    ("docs/how-to/python-functions.md", "import math"): [
        "tests/agent/test_futures.py::test_the_example_of_the_docs_runs"
    ],
    (
        LAB,
        "queueing submit --name sum --count 2 --request nvidia.com/gpu=2 --env PATH -- \\",
    ): ["tests/end_to_end/torchrun/check_torchrun.py::test_an_all_reduce_finishes_across_two_agents"],
    (LAB, "sudo python3 -m venv /opt/queueing && sudo /opt/queueing/bin/pip install ."): [_WHEEL, _UNITS],
    (LAB, "sudo python3 -m venv /opt/queueing && sudo /opt/queueing/bin/pip install ./deploy/client"): [
        f"{_PACKAGE}::test_the_client_alone_is_an_agent",
        _UNITS,
    ],
    (
        "docs/how-to/run-the-service.md",
        'echo "QUEUEING_AGENT_TOKEN=$(queueing token create compose --role agent)" >> .env',
    ): [_PARTS],
    ("README.md", "make demo"): [
        "tests/cli/test_demo.py::test_the_demo_tells_its_story_on_servers_of_its_own_and_cleans_up",
        ".ci/run::make test",
    ],
    ("README.md", "make install"): [
        _WHEEL,
        _UP,
    ],
    ("docs/tutorial.md", "make install"): [_WHEEL, _UP],
    ("docs/how-to/install.md", "make install"): [_WHEEL],
    ("docs/how-to/install.md", "python3 -m venv ~/.venvs/queueing"): [
        f"{_PACKAGE}::test_the_client_alone_applies_submits_and_runs"
    ],
    ("docs/how-to/dashboards.md", "CREATE ROLE queueing_dashboard LOGIN PASSWORD 'PASSWORD';"): [
        "tests/service/reporting/test_login.py::test_a_user_who_may_not_create_roles_can_migrate_and_the_documented_grant_then_works"
    ],
    ("docs/how-to/dashboards.md", "DO $$ DECLARE name regprocedure; BEGIN"): [
        "tests/service/operations/test_dashboard_login.py"
        "::test_in_a_shared_database_nobody_loses_a_right_until_the_documented_statements_are_run"
    ],
    ("docs/how-to/back-up.md", 'pg_dump --format=custom --file=queueing.dump "$QUEUEING_DATABASE_URL"'): [_RESTORE],
    (
        "docs/how-to/back-up.md",
        """psql "$ADMIN_URL" -c "CREATE ROLE queueing_owner LOGIN CREATEROLE PASSWORD 'PASSWORD'\"""",
    ): [_RESTORE],
    (
        "docs/how-to/run-the-service.md",
        "queueing up [--data-dir DIR] [--host 127.0.0.1] [--port 8080] [--tls-cert FILE --tls-key FILE] "
        "[--workers 2] [--agent]",
    ): [_UP],
    (
        "docs/how-to/run-the-service.md",
        "export QUEUEING_DATABASE_URL=postgresql://queueing:PASSWORD@localhost/queueing",
    ): [_PARTS],
    ("docs/how-to/run-the-service.md", "make compose-up"): [
        "tests/end_to_end/deploy/test_compose.py::test_secrets_are_generated_once_and_kept_private",
        "tests/end_to_end/deploy/test_compose.py::test_docker_compose_accepts_the_file_only_with_every_secret",
        _PARTS,
    ],
}
"""The blocks that cannot run inside a test, by page and first line, and what runs their commands instead."""


@pytest.mark.parametrize("page", [page for page in PAGES if page != LAB])
def test_the_examples_on_a_page_work_in_order(page, reader):
    if page in ("README.md", "docs/concepts/pipelines.md"):
        reader.follow(*blocks_in(_AGENT_OF_UP, page))
    for block in blocks_of(page):
        if block.key not in COVERED_BY:
            reader.follow(block)


@pytest.mark.parametrize(("page", "first_line"), COVERED_BY)
def test_an_exception_names_one_block_and_tests_that_exist(page, first_line):
    assert [block.key for block in blocks_of(page)].count((page, first_line)) == 1
    for cover in COVERED_BY[page, first_line]:
        file, name = cover.split("::")
        assert (f"def {name}(" if file.endswith(".py") else name) in (ROOT / file).read_text()


def test_a_broken_example_is_noticed(reader):
    broken = {
        "```sh\nfalse | cat\ntrue\n```": "exit status 1",
        '```sh\ncurl "$QUEUEING_URL/v1/workloads"\n```': "401",
        "```sh\nqueueing up\n```": "COVERED_BY",
        "- In a list:\n\n  ```python\n  1 / 0\n  ```": "ZeroDivisionError",
        "```yaml\napiVersion: kueue.x-k8s.io/v1beta2\nkind: ClusterQeue\n```": "did you mean",
        "```yaml\nspec: {stopPolicy: Halt}\n```": "stopPolicy",
        '```json\n{"queue": "team", "requests": {"memory": "16GB"}}\n```': "16Gi",
        "```json\n{...}\n```": "Expecting",
        "```sql\nSELECT * FROM public.workloads\n```": "permission denied",
        "```output\nnever ... printed\n```": "something else",
        "```\nqueueing get wl\n```": "mark it",
    }
    for text, cause in broken.items():
        (block,) = blocks_in(text, "page.md")
        with pytest.raises(BrokenExample, match=cause):
            reader.follow(block)
