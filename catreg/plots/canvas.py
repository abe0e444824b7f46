"""What the plots share: axes, colours, legends, and labels that stay plain text."""

import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from catreg.display import escape
from catreg.errors import DataError, require

Axes: TypeAlias = Any  # matplotlib's, which is optional

GREY = "#666666"
SMALL = 9  # points
MOST_SERIES = 30
# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "os^Dv<>PX*"
_LEGEND_ROWS = 16


def library(module: str = "") -> Any:
    return require(f"matplotlib.{module}".rstrip("."), "plot")


def axes(ax: Axes, width: float = 6.8, height: float = 4.0) -> Axes:
    """The user's axes, or new ones in a figure of so many inches."""
    if ax is None:
        ax = library("pyplot").subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, once the figure has made room for its labels."""
    if (engine := ax.figure.figure.get_layout_engine()) is not None:
        engine.execute(ax.figure.figure)
    box = ax.get_window_extent()
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def colours(n: int) -> list[Any]:
    if n <= len(_COLOURS):
        return list(_COLOURS[:n])
    return list(map(tuple, library().colormaps["viridis"](np.linspace(0, 0.92, n))))


def marker(i: int) -> str:
    return _MARKERS[i % len(_MARKERS)]


def check_series(n: int, what: str, mend: str) -> None:
    if n > MOST_SERIES:
        raise DataError(f"The plot would have {n:,} {what}; the limit is {MOST_SERIES}. {mend}")


def text(label: object, width: int = 28, lines: int = 2) -> str:
    """A label wrapped to so many lines, which matplotlib will not read as mathematics."""
    rows = textwrap.wrap(escape(label, "text"), width) or [""]
    if len(rows) > lines:  # keep the end, which often tells labels apart
        rest, half = " ".join(rows[lines - 1 :]), (width - 1) // 2
        rows[lines - 1 :] = [f"{rest[:half]}…{rest[-half:]}"]
    settings = library().rcParams
    if settings["text.usetex"]:
        return "\n".join(escape(row, "latex") for row in rows)
    return "\n".join(rows).replace("$", r"\$" if settings["text.parse_math"] else "$")


def width_in_points(label: str, size: float = SMALL) -> float:
    """About how wide a label is."""
    return 0.6 * size * max(map(len, label.split("\n")))


def key(**style: Any) -> Any:
    """A line or marker for a legend."""
    return library("lines").Line2D([], [], **style)


def legend(ax: Axes, entries: Sequence[tuple[Any, object]], title: object = None) -> None:
    """Beside the axes if the figure will make room for it, and otherwise within them."""
    has_room = ax.figure.figure.get_layout_engine() is not None
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)} if has_room else {"loc": "best"}
    crowded = len(entries) > _LEGEND_ROWS // 2
    box = ax.legend(
        [handle for handle, _ in entries],
        ["label"] * len(entries),  # older matplotlib hides a label that starts with _
        title=None if title is None else text(title, 22),
        ncols=-(-len(entries) // _LEGEND_ROWS),
        fontsize=SMALL - crowded,
        title_fontsize=SMALL,
        alignment="left",
        frameon=not has_room,
        **place,
    )
    for shown, (_, label) in zip(box.get_texts(), entries):
        shown.set_text(text(label, 16 if len(entries) > _LEGEND_ROWS else 26, 2 - crowded))


def label_levels(ax: Axes, labels: Sequence[str]) -> None:
    """Name the positions 0, 1, ... of the x axis: level if they fit, or else turned and thinned."""
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.set_xticks([])
    room = size_in_points(ax)[0] / len(labels)
    fitting = int(room / width_in_points("n")) - 1
    longest_word = max(len(word) for label in labels for word in [*label.split(), ""])
    if longest_word <= fitting and max(map(len, labels)) <= 3.5 * fitting:
        shown = [text(label, max(fitting, 3), 4) for label in labels]
        ax.set_xticks(range(len(labels)), shown, fontsize=SMALL)
        return
    size = float(np.clip(room / 1.3, 6, SMALL))
    step = int(np.ceil(1.2 * size / room))
    shown = [text(label, 20, 2 if room > 2.6 * SMALL else 1) for label in labels[::step]]
    ax.set_xticks(range(0, len(labels), step), shown, fontsize=size, rotation=90)


def dodges(n: int, span: float) -> Any:
    """Offsets that set so many series side by side."""
    return (np.arange(n) - (n - 1) / 2) * span / n
