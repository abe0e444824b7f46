"""A progress bar for long work, shown on a terminal or in a notebook and nowhere else."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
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


@contextmanager
def waiting(label: str) -> Iterator[None]:
    """Count the seconds of work that gives no sign of how far it has got."""
    done = threading.Event()
    seconds = iter(partial(done.wait, 1), True)
    if (shown := progress(seconds, label)) is not seconds:
        threading.Thread(target=list, args=[shown], daemon=True).start()
    try:
        yield
    finally:
        done.set()
