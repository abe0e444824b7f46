"""Markdown tables that print a row at a time, and the cells that go in them."""

from benchmarks.timing import Timing


class Table:
    """A titled table. Nothing is printed until it has a row."""

    def __init__(self, title: str, *columns: str) -> None:
        self._width = len(columns)
        self._heading = f"\n## {title}\n\n{_line(columns)}\n{'|---' * len(columns)}|\n"

    def row(self, *cells: object) -> None:
        """Print a row; cells left off its end are blank."""
        print(self._heading + _line(cells + ("",) * (self._width - len(cells))), flush=True)
        self._heading = ""


def _line(cells: tuple[object, ...]) -> str:
    texts = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def figure(value: float) -> str:
    """Three significant digits, or a whole number from 100 up."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(timing: Timing) -> str:
    seconds = timing.seconds
    text = f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"
    return f"> {text}" if timing.capped else text


def megabytes(size: float) -> str:
    return f"{figure(size / 1e6)} MB"


def ratio(ours: Timing, theirs: Timing) -> str:
    """How many times faster catreg is: a bound where one side was capped."""
    if ours.capped and theirs.capped:
        return "unknown"
    bound = "> " if theirs.capped else "< " if ours.capped else ""
    return f"{bound}{figure(theirs.seconds / ours.seconds)}x"


def verdict(ours: Timing, theirs: Timing, goal: float) -> str:
    """Whether catreg is `goal` times faster. A bound on the wrong side decides nothing."""
    if theirs.seconds >= goal * ours.seconds:
        return f"{goal:g}x: {'undecided' if ours.capped else 'met'}"
    return f"{goal:g}x: {'undecided' if theirs.capped else '**missed**'}"
