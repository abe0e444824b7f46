"""catreg's errors and its one warning, with helpers that word their messages."""

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class DataError(ValueError):
    """The data, or an option that describes them, cannot be used as given."""


class FormulaError(ValueError):
    """The formula cannot be understood, or does not suit the model."""


class ConvergenceError(RuntimeError):
    """A fit, or a sampler, did not reach a result that can be trusted."""


class SeparationWarning(UserWarning):
    """Some coefficients have no finite estimate, and the fit is a limit."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few of some values, for a message."""
    items = list(values)
    shown = ", ".join(repr(v) if type(v) is str else str(v) for v in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    by_text = {str(k).casefold(): k for k in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    if nearest:
        return f"Did you mean {listing([by_text[nearest[0]]])}?"
    return f"The choices are {listing(names, 12)}."


def check_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not one of an option's choices."""
    allowed = list(choices)
    if value not in allowed:
        raise DataError(f"{option}={value!r} is not known. Use one of {listing(allowed, 12)}.")


def check_alpha(alpha: float) -> None:
    """Refuse a significance level outside (0, 1)."""
    if not 0 < alpha < 1:
        raise DataError(f"alpha={alpha!r} must lie between 0 and 1; 0.05 gives 95% limits.")


def require(module: str, extra: str) -> Any:
    """Import an optional module, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which comes with catreg's '{extra}' extra. "
            f'In a clone of catreg, run: pip install ".[{extra}]"'
        ) from error


def calling_frame() -> tuple[FrameType, int]:
    """The nearest frame outside catreg, and how far above this function's caller it is."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(warning: Warning) -> None:
    """Issue a warning at the user's own line."""
    warnings.warn(warning, stacklevel=calling_frame()[1] + 1)
