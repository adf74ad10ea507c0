"""Draws a report as one SVG picture: utilisation and waiting workloads over time, and waits by class."""

from collections.abc import Callable, Sequence
from math import ceil
from xml.etree import ElementTree

from queueing.simulation.report import SLICES, Report, Result, class_names, duration

MAX_CLASSES = 20
_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_WIDTH, _LEFT, _RIGHT, _PLOT_HEIGHT, _BAR = 860, 130, 790, 130, 14


class _Picture:
    """An SVG document that is drawn from the top down."""

    def __init__(self) -> None:
        self.root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})
        self.add("rect", width="100%", height="100%", fill="white")
        self.y = 12.0

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        written = {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self.root, tag, written)

    def text(self, x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, font_size=12, font_weight=weight, fill="#222").text = text

    def title(self, text: str) -> None:
        self.text(_LEFT, self.y + 26, text, weight="bold")
        self.y += 38


def as_svg(report: Report) -> str:
    picture, results = _Picture(), report.results
    for result, colour in zip(results, _COLOURS, strict=False):
        picture.add("rect", x=_LEFT, y=picture.y, width=12, height=12, fill=colour)
        picture.text(_LEFT + 18, picture.y + 10, _shortened(result.name, 90))
        picture.y += 18
    seconds = results[0].timeline.slice_seconds * SLICES
    picture.title(f"Utilisation of {report.resource}")
    _plot(picture, [each.timeline.utilisation for each in results], 1, seconds, "{:.0%}".format)
    waiting = [each.timeline.waiting for each in results]
    picture.title("Waiting workloads")
    _plot(picture, waiting, 4 * max(1, ceil(max(map(max, waiting)) / 4)), seconds, "{:,.0f}".format)
    names = class_names(results)
    some = f" (the first {MAX_CLASSES} of {len(names):,})" if len(names) > MAX_CLASSES else ""
    picture.title(f"Waits by {report.by}{some}: median (dark) and 95th percentile (light)")
    _bars(picture, results, names[:MAX_CLASSES])
    picture.root.set("viewBox", f"0 0 {_WIDTH} {picture.y + 8:.0f}")
    picture.root.set("width", str(_WIDTH))
    return ElementTree.tostring(picture.root, encoding="unicode") + "\n"


def _plot(
    picture: _Picture, series: list[list[float]], top: float, seconds: float, label: Callable[[float], str]
) -> None:
    bottom, width = picture.y + _PLOT_HEIGHT, _RIGHT - _LEFT
    for part in (0, 0.25, 0.5, 0.75, 1):
        y = bottom - part * _PLOT_HEIGHT
        picture.add("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke="#ddd")
        picture.text(_LEFT - 8, y + 4, label(part * top), "end")
        picture.text(_LEFT + part * width, bottom + 16, duration(part * seconds), "middle")
    for values, colour in zip(series, _COLOURS, strict=False):
        points = (
            f"{_LEFT + (index + 0.5) / SLICES * width:.1f},{bottom - each / top * _PLOT_HEIGHT:.1f}"
            for index, each in enumerate(values)
        )
        picture.add("polyline", points=" ".join(points), fill="none", stroke=colour, stroke_width=1.5)
    picture.y = bottom + 22


def _bars(picture: _Picture, results: Sequence[Result], names: list[str]) -> None:
    classes = [{each.name: each for each in result.classes if each.name in names} for result in results]
    scale = (_RIGHT - _LEFT - 60) / max([1, *(each.p95_seconds or 0 for found in classes for each in found.values())])
    for name in names:
        picture.text(_LEFT - 8, picture.y + _BAR * len(results) / 2 + 3, _shortened(name, 17), "end")
        for found, colour in zip(classes, _COLOURS, strict=False):
            median, p95 = (waits.median_seconds, waits.p95_seconds) if (waits := found.get(name)) else (None, None)
            for seconds, opacity in ((p95, "0.35"), (median, "1")):
                width = (seconds or 0) * scale
                picture.add("rect", x=_LEFT, y=picture.y, width=width, height=_BAR - 2, fill=colour, opacity=opacity)
            words = "none started" if p95 is None else f"{duration(median)} / {duration(p95)}"
            picture.text(_LEFT + (p95 or 0) * scale + 6, picture.y + 10, words)
            picture.y += _BAR
        picture.y += 10


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"…{text[1 - most :]}"
