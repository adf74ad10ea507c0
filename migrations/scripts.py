"""The SQL scripts of migrations that make dashboard views."""

import re
from importlib.resources import files

_VIEW = re.compile(
    r"^-- (?P<about>.+)\nCREATE (?:OR REPLACE )?VIEW (?P<name>dashboard\.\w+) AS\n(?P<body>[^;]+);", re.MULTILINE
)
_COLUMN = re.compile(r"(?P<name>\w+),? +-- (?P<about>.+)$", re.MULTILINE)


def with_comments(name: str) -> str:
    """The remarks beside a view and its columns become their SQL comments, which psql and Grafana show."""
    script = files("migrations").joinpath(f"versions/{name}").read_text(encoding="utf-8")
    for view in _VIEW.finditer(script):
        script += f"COMMENT ON VIEW {view['name']} IS $${view['about']}$$;\n"
        for column in _COLUMN.finditer(view["body"]):
            script += f"COMMENT ON COLUMN {view['name']}.{column['name']} IS $${column['about']}$$;\n"
    return script
