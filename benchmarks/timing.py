"""One timing rule, for calls in this process, in a Python subprocess and in R."""

import importlib
import multiprocessing
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

# A fork server imports each library once, and every call still gets a process of its own.
_METHODS = multiprocessing.get_all_start_methods()
PROCESSES = multiprocessing.get_context("forkserver" if "forkserver" in _METHODS else "spawn")
COLD_START = 0.25  # seconds; a shorter first run is mostly one-off costs, so it is always repeated


@dataclass(frozen=True)
class Limits:
    """Seconds to spend on repeating a call, and seconds after which one run is ended."""

    budget: float = 1.0
    cap: float = 15.0


@dataclass(frozen=True)
class Timing:
    """The time of a call and what it returned. A capped call would have taken longer."""

    seconds: float
    answer: Any = None
    capped: bool = False


class Skipped(Exception):
    """A program or package is not installed."""


class Failed(Exception):
    """A call in a subprocess raised, or its process died."""


def best_of(run: Callable[[], Timing], limits: Limits) -> Timing:
    """Repeat for the budget, or up to three budgets to get three runs, and keep the fastest."""
    start = time.perf_counter()
    best, runs = run(), 1
    while not best.capped:
        spent = time.perf_counter() - start >= limits.budget * (3 if runs < 3 else 1)
        if spent and (runs > 1 or best.seconds > COLD_START):
            break
        best, runs = min(best, run(), key=lambda timing: timing.seconds), runs + 1
    return best


def time_once(call: Callable[..., Any], *args: Any) -> Timing:
    start = time.perf_counter()
    answer = call(*args)
    return Timing(time.perf_counter() - start, answer)


def time_here(call: Callable[..., Any], *args: Any, limits: Limits) -> Timing:
    """Time ``call(*args)`` in this process, where no cap applies."""
    return best_of(lambda: time_once(call, *args), limits)


def time_apart(
    call: Callable[..., Any],
    *args: Any,
    limits: Limits,
    setup: Callable[..., Any] | None = None,
    needs: Sequence[str] = (),
) -> Timing:
    """Time ``call(*args)`` in a subprocess that is ended at the cap.

    With `setup`, each run is ``call(setup(*args))`` and only `call` is timed. The modules in
    `needs` are imported before the clock starts. Functions, arguments and answer must pickle.
    """
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_serve, args=(theirs, call, args, setup, needs))
    process.start()
    theirs.close()

    def receive() -> Any:
        message = ours.recv()
        if isinstance(message, Exception):
            raise message
        return message

    def run() -> Timing:
        ours.send("run")
        receive()
        return receive() if ours.poll(limits.cap) else Timing(limits.cap, capped=True)

    try:
        return best_of(run, limits)
    except (EOFError, ConnectionError):
        raise Failed("its process died") from None
    finally:
        process.kill()
        process.join()


def _serve(
    pipe: Connection,
    call: Callable[..., Any],
    args: tuple[Any, ...],
    setup: Callable[..., Any] | None,
    needs: Sequence[str],
) -> None:
    warnings.simplefilter("ignore")
    while pipe.recv():
        try:
            _require(needs)
            inputs = (setup(*args),) if setup else args
            pipe.send("started")
            pipe.send(time_once(call, *inputs))
        except Skipped as absence:
            pipe.send(absence)
        except Exception as error:
            pipe.send(Failed(f"{type(error).__name__}: {error}"))


def _require(modules: Sequence[str]) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise Skipped(f"no {error.name}") from None
