"""The table and the chart, on a trace that can be worked out by hand.

         A: 4 cpu                  B: 8 cpu
first    0 to 60, on 4 cpu         0 to 60
second   60 to 120, on 2 cpu       0 to 60
third    60 to 90, on 1 cpu        30 to 60
"""

import json
import re
from xml.etree import ElementTree

import pytest

from tests.simulation.traces import lines
from tests.support.quota_builders import job, queue

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def compare(simulate, tmp_path, monkeypatch):
    def compare(big="big", other="b.json"):
        monkeypatch.chdir(tmp_path)
        (tmp_path / other).write_text(json.dumps(queue("q", 8)))
        jobs = (0, 60, "first", 4, big), (0, 60, "second", 2, "small"), (30, 30, "third", 1, "small")
        trace = lines(*((at, run, job(name, cpu) | {"class": kind}) for at, run, name, cpu, kind in jobs))
        table = simulate(trace, "--against", other, "--chart", "chart.svg", output="table")
        return table, ElementTree.parse(tmp_path / "chart.svg").getroot()

    return compare


def test_the_table_has_the_figures(compare):
    table, _ = compare()
    rows = {cells[0]: cells[1:] for line in table.splitlines() if (cells := re.split(r" {2,}", line.strip()))}
    assert (rows["Finished"], rows["Makespan"], rows["Evictions"]) == (["3", "3"], ["2.0m", "1.0m"], ["0", "0"])
    assert rows["Utilisation of cpu"] == [f"{390 / 480:.1%}"] * 2
    assert rows["CLASS"] == ["WORKLOADS", "MEDIAN A", "MEDIAN B", "P95 A", "P95 B", "MAX A", "MAX B"]
    assert rows["small"] == ["2", "30s", "0s", "1.0m", "0s", "1.0m", "0s"]
    assert rows["big"] == ["1", *["0s"] * 6] and rows["(all)"] == ["3", *rows["small"][1:]]
    assert rows["cpu"] == ["std", "100.0%", "100.0%", "81.2%", "81.2%"]
    quarters = ["██▆▄", "▆▇  ", "▄█  ", "    "]
    assert re.findall(r"\|(.*)\|", table) == ["".join(block * 15 for block in each) for each in quarters]


def test_the_chart_has_the_figures(compare):
    _, chart = compare()
    rules = [float(each.get("y1")) for each in chart.iter(f"{SVG}line")]
    heights = []
    for index, curve in enumerate(chart.iter(f"{SVG}polyline")):
        bottom, top = rules[index // 2 * 5], rules[index // 2 * 5 + 4]
        points = [float(each.split(",")[1]) for each in curve.get("points").split()]
        heights += [(bottom - y) / (bottom - top) for y in points[15::30]]
    utilisation, waiting = [1, 1, 3 / 4, 2 / 4, 6 / 8, 7 / 8, 0, 0], [1, 2, 0, 0, 0, 0, 0, 0]
    assert heights == pytest.approx(utilisation + [each / 4 for each in waiting], abs=0.001)
    texts = [each.text for each in chart.iter(f"{SVG}text")]
    assert texts[-6:] == ["big", "0s / 0s", "0s / 0s", "small", "30s / 1.0m", "0s / 0s"]
    assert texts[texts.index("Waiting workloads") + 1 :][:10:2] == list("01234")
    p95, median = (width for each in chart.findall(f"{SVG}rect[@opacity]") if (width := float(each.get("width"))))
    assert p95 == 2 * median


def test_users_text_stays_text(compare):
    name, file = '<a b="&">[red]{0}', "<script>\x1b[2J\x01.json"
    table, chart = compare(name, file)
    assert f"\n  {name}   1 " in table and all(map(str.isprintable, table.splitlines()))
    assert {name, r"<script>\x1b[2J\x01.json"} <= {each.text for each in chart.iter(f"{SVG}text")}
    assert {each.tag.removeprefix(SVG) for each in chart.iter()} == {"svg", "rect", "text", "line", "polyline"}


@pytest.mark.parametrize(
    ("by", "classes"),
    [
        ("namespace", ["default"]),
        ("queue", ["default/nowhere", "default/q"]),
        ("cluster-queue", ["(none)", "q"]),
        ("priority", ["7", "(none)"]),
        ("size", ["1", "2-4"]),
        ("label=team", ["(none)", "vision"]),
    ],
)
def test_classes_go_by_the_words_that_usage_takes(simulate, by, classes):
    trace = lines((0, 9, job("a", 4, priority=7, labels={"team": "vision"})), (0, 9, job("lost", 1, "nowhere")))
    assert [each["name"] for each in simulate(trace, "--by", by)["results"][0]["classes"]] == classes
