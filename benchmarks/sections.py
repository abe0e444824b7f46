"""The tables: each function measures its workloads and prints a row as each one finishes."""

import json
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, field, replace

import pandas as pd

from benchmarks import calls
from benchmarks.data import make
from benchmarks.rscript import time_in_r
from benchmarks.tables import Table, duration, figure, megabytes, ratio, verdict
from benchmarks.timing import Failed, Limits, Skipped, Timing, best_of, time_apart
from benchmarks.workloads import Peer, Workload

GROWTH_GOAL = 12
MEMORY_GOAL = 1.5
OPTIONAL = {"dask", "duckdb", "matplotlib", "narwhals", "polars", "pyarrow", "sklearn"}


@dataclass
class Run:
    """The settings of a run, and what it has found."""

    limits: Limits
    with_peers: bool
    with_goals: bool
    figures: dict[str, float] = field(default_factory=dict)  # catreg's; less is better
    faults: list[str] = field(default_factory=list)
    peer_timings: dict[str, Timing] = field(default_factory=dict)

    def fault(self, workload: Workload, what: str) -> str:
        """Note something that makes the exit status non-zero, and give its cell."""
        self.faults.append(f"{_title(workload)}: {what}")
        return f"**{what[:60]}**"

    def within(self, value: float, limit: float, text: str) -> str:
        return f"{text}: {'met' if value <= limit else '**missed**'}" if self.with_goals else ""


def _title(workload: Workload) -> str:
    return f"{workload.data.label}: {workload.label}"


def _frame(workload: Workload) -> pd.DataFrame:
    return workload.model.used(make(workload.data))


def _time_catreg(workload: Workload, frame: pd.DataFrame, limits: Limits) -> Timing:
    setup = calls.fitted if workload.analysis else None
    call = workload.analysis or calls.coefficients
    return time_apart(call, frame, workload.model, limits=limits, setup=setup)


def _time_peer(run: Run, workload: Workload, peer: Peer, frame: pd.DataFrame) -> Timing:
    # A peer does one job for models with the same formula and options, so it is timed once.
    job = repr((peer, workload.data, workload.model.formula, workload.model.options))
    if job not in run.peer_timings:
        timer = time_in_r if isinstance(peer.call, str) else time_apart
        run.peer_timings[job] = timer(
            peer.call, frame, workload.model, limits=run.limits, setup=peer.setup, needs=peer.needs
        )
    return run.peer_timings[job]


def speed(run: Run, title: str, workloads: list[Workload]) -> None:
    peer_columns = ("peer", "its time", "ratio", "goal", "agree (gap in s.e.)") * run.with_peers
    table = Table(title, "workload", "model", "catreg", *peer_columns)
    for workload in workloads:
        names = (workload.data.label, workload.label)
        try:
            ours = _time_catreg(workload, _frame(workload), run.limits)
        except Failed as error:
            table.row(*names, run.fault(workload, str(error)))
            continue
        run.figures[f"{_title(workload)} (s)"] = ours.seconds
        left = (*names, duration(ours))
        if not (run.with_peers and workload.goals):
            table.row(*left)
            continue
        for peer in workload.goals:
            table.row(*left, peer.name, *_beside(run, workload, ours, peer))
            left = ("", "", "")


def _beside(run: Run, workload: Workload, ours: Timing, peer: Peer) -> list[str]:
    """A peer's time, the ratio, the goal and the agreement."""
    frame, answer = _frame(workload), ours.answer
    try:
        if peer.max_rows and len(frame) > peer.max_rows:
            frame = frame.head(peer.max_rows)
            answer = _time_catreg(workload, frame, replace(run.limits, budget=0)).answer
        theirs = _time_peer(run, workload, peer, frame)
    except Skipped as absence:
        return [f"skipped: {absence}"]
    except Failed as error:
        return [run.fault(workload, f"{peer.name}: {error}")]
    goal = workload.goals[peer]
    cells = [duration(theirs), ratio(ours, theirs)]
    cells.append(verdict(ours, theirs, goal) if goal and run.with_goals else "")
    if answer is None or theirs.capped:
        return [*cells, "not compared"]
    gap = calls.gap(answer, theirs.answer)
    if gap <= peer.tolerance:
        return [*cells, f"yes ({gap:.0e})"]
    return [*cells, run.fault(workload, f"differs from {peer.name} ({gap:.2g})")]


def growth(run: Run, title: str, workloads: list[Workload]) -> None:
    table = Table(title, "workload", "model", "catreg", "at 10 times the rows", "growth", "goal")
    for workload in workloads:
        names = (workload.data.label, workload.label)
        larger = replace(workload, data=workload.data.scaled(10))
        try:
            small, large = (_time_catreg(w, _frame(w), run.limits) for w in (workload, larger))
        except Failed as error:
            table.row(*names, run.fault(workload, str(error)))
            continue
        run.figures[f"{_title(larger)} (growth, s)"] = large.seconds
        factor = float("inf") if large.capped else large.seconds / small.seconds
        goal = run.within(factor, GROWTH_GOAL, f"{GROWTH_GOAL}x")
        table.row(*names, duration(small), duration(large), ratio(small, large), goal)


def _peak(frame: pd.DataFrame, model: calls.Model) -> tuple[int, int]:
    """The most bytes that a fit holds at once, and its number of coefficients."""
    tracemalloc.start()
    size = len(calls.coefficients(frame, model).values)
    return tracemalloc.get_traced_memory()[1], size


def memory(run: Run, title: str, workloads: list[Workload]) -> None:
    table = Table(title, "workload", "model", "columns used", "extra peak", "ratio", "goal")
    once = replace(run.limits, budget=0)
    for workload in workloads:
        names, frame = (workload.data.label, workload.label), _frame(workload)
        try:
            timing = time_apart(_peak, frame, workload.model, limits=once)
            if timing.capped:
                raise Failed("ended at the cap")
        except Failed as error:
            table.row(*names, run.fault(workload, str(error)))
            continue
        peak, coefficients = timing.answer
        run.figures[f"{_title(workload)} (MB)"] = peak / 1e6
        used = frame.memory_usage(index=False, deep=True).sum()
        allowed = MEMORY_GOAL * used + 8 * coefficients**2
        goal = run.within(peak, allowed, megabytes(allowed))
        table.row(*names, megabytes(used), megabytes(peak), f"{figure(peak / used)}x", goal)


def _import(module: str) -> Timing:
    """Time an import in a new interpreter. The answer is the optional packages it loaded."""
    code = (
        f"import json, sys, time; start = time.perf_counter(); import {module};"
        "print(json.dumps([time.perf_counter() - start, list(sys.modules)]))"
    )
    seconds, modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    return Timing(seconds, OPTIONAL.intersection(modules))


def imports(run: Run, title: str, modules: list[str]) -> None:
    table = Table(title, "import", "time", "optional packages loaded")
    for module in modules:
        timing = best_of(lambda module=module: _import(module), run.limits)
        if module == "catreg":
            run.figures["import catreg (s)"] = timing.seconds
        table.row(module, duration(timing), ", ".join(sorted(timing.answer)) or "none")
