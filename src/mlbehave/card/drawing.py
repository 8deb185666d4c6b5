"""Drawing the evidence's pictures as SVG. This is the only module that imports matplotlib."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from mlbehave import words
from mlbehave.assertions.evidence import Picture
from mlbehave.reporting.results import Results

MOST_PICTURES, MOST_BYTES = 300, 3_000_000
WIDTH, GROUP_HEIGHT, LONGEST_LABEL = 330, 27, 62
INK, QUIET, ALLOWED, BOUND = "#1d2733", "#5d6b7a", "#dcf1e3", "#17703a"
BLUE, RED = "#2a6fb0", "#c5221f"
COLOURS = {"broke": "#eba9a7", "good": BLUE, "all": BLUE, "own": BLUE, "bad": RED, "other": "#9db4cb", "rival": QUIET}
_NO_METADATA = dict.fromkeys(["Date", "Creator", "Format", "Type"])
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mlbehave",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "axes.edgecolor": "#b9c2cc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": QUIET,
    "ytick.color": QUIET,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.solid_capstyle": "round",
}


def drawings(results: Results) -> dict[int, str]:
    """A data URL for each picture, by the picture's id. Past the limits, those of passes are left out first."""
    evidence = [each for _, scenario in results.scenarios() for step in scenario.steps for each in step.evidence]
    pictures = [picture for each in sorted(evidence, key=lambda each: each.holds) for picture in each.pictures]
    found, size = {}, 0
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # A user's own style may ask for LaTeX.
        matplotlib.rcParams.update(_STYLE)
        warnings.simplefilter("ignore")  # The browser draws the letters that matplotlib's font lacks.
        plotters = {kind: _Plotter() for kind in {each.kind for each in pictures} & _KINDS.keys()}
        for picture in [each for each in pictures if each.kind in plotters or each.image][:MOST_PICTURES]:
            try:
                address = _as_png(picture.image) if picture.image else plotters[picture.kind].draw(picture)
            except (ValueError, ArithmeticError, LookupError):  # Numbers near the largest that there are have no axis.
                continue
            if (size := size + len(address)) > MOST_BYTES:
                break
            found[id(picture)] = address
    return found


def _as_png(image: str) -> str:
    """A data URL for an image in base64. It is decoded and encoded again, since the page does not escape a URL."""
    return f"data:image/png;base64,{base64.b64encode(base64.b64decode(image)).decode()}"


class _Plotter:
    """Draws all pictures of one kind on one figure, since making its axes costs more than drawing on them."""

    def __init__(self) -> None:
        self._figure = Figure(dpi=72)
        self._canvas, self._axes = FigureCanvasSVG(self._figure), self._figure.add_axes((0, 0, 1, 1))
        self._figure.patch.set_visible(False)
        self._axes.patch.set_visible(False)

    def draw(self, picture: Picture) -> str:
        axes = self._axes
        for artist in [*axes.lines, *axes.patches, *axes.texts, *axes.collections]:
            artist.remove()
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(FuncFormatter(lambda value, _, on=axis: _tick(value, on, picture.in_percent)))
            axis.set_label_coords(0, 0)  # Or it would measure every tick, for a label that is not used.
        axes.title.set_visible(False)
        left, height = _KINDS[picture.kind](axes, picture)
        self._figure.set_size_inches(WIDTH / 72, (height + 48) / 72)
        axes.set_position((left / WIDTH, 30 / (height + 48), 1 - (left + 16) / WIDTH, height / (height + 48)))
        _label(axes, 0.5, -25 / height, picture.axes[0], ha="center", color=QUIET)
        if len(picture.axes) > 1:
            _label(axes, -left / (WIDTH - left - 16), 1 + 8 / height, picture.axes[1], color=QUIET)
        svg = io.StringIO()
        self._canvas.print_svg(svg, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
        return f"data:image/svg+xml;base64,{base64.b64encode(_minified(svg.getvalue()).encode()).decode()}"


def _minified(svg: str) -> str:
    svg = re.sub(r"font-family: [^;]*|(?<=px) 'DejaVu Sans'[^;]*", lambda m: " sans-serif" * (m[0][0] == " "), svg)
    svg = re.sub(r"<(?!/?text)[^>]*>|<text[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", tag[0]), svg)
    svg = re.sub(r'<g id="\w+"(/?)>', r"<g\1>", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", " ", svg).replace("<svg ", '<svg font-family="system-ui,sans-serif" ', 1)


def _tick(value: float, axis: Any, in_percent: bool) -> str:
    low, high = axis.get_view_interval()
    scale, step = 100 if in_percent else 1, abs(high - low) / 8
    digits = words.digits_to_tell_apart(value * scale, (value + step / 10) * scale, 3, 10)
    return words.number(0 if abs(value) < step / 1e6 else value * scale, digits) + "%" * in_percent


def _label(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    text = words.printable(text)
    half = LONGEST_LABEL // 2
    short = text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    axes.text(x, y, short, **{"transform": axes.transAxes, **style})


def _series(picture: Picture, role: str) -> Any:
    return np.array(next((each.values for each in picture.series if each.role == role), []), float)


def _limits(*values: Any, room: float = 0.05) -> tuple[float, float]:
    known = np.concatenate([np.ravel(each) for each in values])
    low, high = (end(known[np.isfinite(known)]) for end in (np.min, np.max))
    margin = (high - low or abs(high) or 1) * room
    return low - margin, high + margin


def _limits_and_band(picture: Picture, *values: Any) -> tuple[tuple[float, float], Any]:
    """The axis's limits, and the allowed part of it. A bound far from all values would squeeze them into a line."""
    bounds, (low, high) = _series(picture, "allowed"), _limits(*values)
    limits = _limits(*values, bounds[np.abs(bounds - (low + high) / 2) < 5 * (high - low)])
    if not np.isfinite(bounds).any():
        return limits, None
    return limits, np.clip(np.where(np.isnan(bounds), limits, bounds), *limits)


def _histogram(axes: Axes, picture: Picture) -> tuple[float, float]:
    """Draw a histogram with logarithmic heights, so that one bad row shows beside a million."""
    average = _series(picture, "average")
    limits, band = _limits_and_band(picture, picture.places, average)
    if band is not None:
        axes.axvspan(*band, color=ALLOWED, lw=1.5)
        for end in band[(band > limits[0]) & (band < limits[1])]:
            axes.axvline(end, color=BOUND, lw=0.8)
    bars = [(each.role, _series(picture, each.role)) for each in picture.series if each.role in COLOURS]
    edges = np.linspace(picture.places[0], picture.places[1], len(bars[0][1]) + 1)
    total = np.sum([counts for _, counts in bars], axis=0)
    for (role, own), counts in zip(bars, [total, *(counts for _, counts in bars[1:])], strict=True):
        if own.any():
            heights = np.where(own > 0, np.log10(np.maximum(counts, 1)), -0.3)
            axes.fill(edges.repeat(2), np.r_[-0.3, heights.repeat(2), -0.3], color=COLOURS[role], lw=0)
    top = max(1.0, float(np.log10(total.max()))) * 1.15
    for value in average:
        axes.plot([value, value], [-0.3, top], color=INK, lw=1.2, ls="--")
        axes.text(value, top, "average", ha="center", va="bottom")
    powers = range(0, int(top) + 1, 1 + int(top) // 5)
    axes.set_yticks(list(powers), [f"{10**power:,}" for power in powers])
    axes.set(xlim=limits, ylim=(-0.3, top))
    return 14 + 5.5 * len(f"{10 ** powers[-1]:,}"), 95


def _curves(axes: Axes, picture: Picture) -> tuple[float, float]:
    lines = [(each.role, np.array(each.values, float)) for each in picture.series if each.role in COLOURS]
    limits, band = _limits_and_band(picture, *(values for _, values in lines))
    if band is not None:
        axes.axhspan(*band, color=ALLOWED, lw=1.5)
    has_bad = any(role == "bad" for role, _ in lines)
    for role, values in sorted(lines, key=lambda each: each[0] == "bad"):
        axes.plot(picture.places, values, color=COLOURS[role if has_bad else "good"], lw=1.4 if role == "bad" else 1)
    axes.set(xlim=(picture.places[0], picture.places[-1]), ylim=limits)
    return 14 + 5.5 * max(len(words.number(end, 2)) for end in limits), 130


def _groups(axes: Axes, picture: Picture) -> tuple[float, float]:
    """Draw a line for each group, with its name above it, where a long one still fits on a phone."""
    good, bad, baseline = (_series(picture, role) for role in ("good", "bad", "rival"))
    lower, upper = _series(picture, "lower_bound"), _series(picture, "upper_bound")
    least, most = _series(picture, "allowed from"), _series(picture, "allowed to")
    own, places = np.where(np.isnan(good), bad, good), np.arange(len(picture.groups))
    low, high = _limits(own, baseline, lower, upper, least, most, room=0.15)

    def bars(starts: Any, ends: Any, **style: Any) -> None:
        breaks = np.full(len(places), np.nan)
        axes.plot(np.c_[starts, ends, breaks].ravel(), places.repeat(3), solid_capstyle="butt", **style)

    bars(np.full(len(places), low), np.full(len(places), high), color="#d5dbe2", lw=0.6)
    if np.isfinite([least, most]).any():
        bars(np.nan_to_num(least, nan=low), np.nan_to_num(most, nan=high), color="#c4e6cf", lw=10)
        axes.plot(np.r_[least, most], np.r_[places, places], "|", color=BOUND, ms=10)
    for ends in filter(len, (lower, upper)):
        bars(own, ends, color=INK, lw=1.2)
    if len(baseline):
        axes.plot(baseline, places, "o", color=QUIET, markerfacecolor="white", ms=7)
    axes.plot(good, places, "o", color=BLUE, ms=5.5)
    if np.isfinite(bad).any():
        axes.plot(bad, places, "X", color=RED, ms=7.5, mew=0)
    for place, name in enumerate(picture.groups):
        _label(axes, low, place - 0.3, name, transform=axes.transData)
    axes.yaxis.set_major_locator(NullLocator())
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(low, high), ylim=(len(places) - 0.55, -0.2))
    return 14, GROUP_HEIGHT * (len(places) - 0.35)


def _calibration(axes: Axes, picture: Picture) -> tuple[float, float]:
    sides = {role: (_series(picture, f"{role} x"), _series(picture, f"{role} y")) for role in ("rival", "own")}
    end = min(1.0, _limits(0, *(each for side in sides.values() for each in side))[1])
    axes.plot([0, end], [0, end], color="#b9c2cc", lw=1, ls="--")
    for role, (predicted, observed) in sides.items():
        face = "white" if role == "rival" else COLOURS[role]
        axes.plot(predicted, observed, "o-", color=COLOURS[role], markerfacecolor=face, lw=1.2, ms=4.5, clip_on=False)
    axes.set(xlim=(0, end), ylim=(0, end))
    return 36, 160


#: Each draws a picture, and gives the room that it needs on the left and its height, in points.
_KINDS: dict[str, Callable[[Axes, Picture], tuple[float, float]]] = {
    "spread": _histogram,
    "curves": _curves,
    "groups": _groups,
    "calibration": _calibration,
}
