"""History, and the views of the dashboard schema. The views are a public interface: columns may be added, never
removed.
"""

import re
from importlib.resources import files

from alembic import op

revision = "0002"
down_revision = "0001"

_VIEW = re.compile(r"^-- (?P<about>.+)\nCREATE VIEW (?P<name>dashboard\.\w+) AS\n(?P<body>[^;]+);", re.MULTILINE)
_COLUMN = re.compile(r"(?P<name>\w+),? +-- (?P<about>.+)$", re.MULTILINE)


def upgrade() -> None:
    script = files("migrations").joinpath("versions/0002_dashboard.sql").read_text(encoding="utf-8")
    # The remarks beside a view and its columns become their SQL comments, which psql and Grafana show.
    for view in _VIEW.finditer(script):
        script += f"COMMENT ON VIEW {view['name']} IS $${view['about']}$$;\n"
        for column in _COLUMN.finditer(view["body"]):
            script += f"COMMENT ON COLUMN {view['name']}.{column['name']} IS $${column['about']}$$;\n"
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
