"""A progress bar for long work, shown on a terminal or in a notebook and nowhere else."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 2.0


def progress(items: Iterable[T], label: str) -> Iterable[T]:
    """Yield the items, with a bar once they have taken a few seconds."""
    in_notebook = "ipykernel" in sys.modules
    if not (in_notebook or (sys.stderr is not None and sys.stderr.isatty())):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, delay=QUIET_SECONDS, leave=False)
