"""Time catreg beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import json
import os
import platform
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from benchmarks import sections, workloads
from benchmarks.tables import Table, figure
from benchmarks.timing import PROCESSES, Limits

QUICK_SCALE, QUICK_LIMITS = 0.02, Limits(budget=0.02, cap=2.0)
REGRESSION = 1.25  # smaller changes are within the noise between runs
SECTIONS = {
    "Main workloads": (sections.speed, workloads.MAIN),
    "Other calls": (sections.speed, workloads.OTHER),
    "Growth": (sections.growth, workloads.GROWTH),
    "Memory": (sections.memory, workloads.MEMORY),
}
IMPORTS = ["catreg", "statsmodels.base.model", "statsmodels.api"]
PACKAGES = ["catreg", "numpy", "pandas", "statsmodels", "glum", "scikit-learn", "rustystats"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="a fiftieth of the rows; goals are not judged")
    add(
        "--only",
        metavar="TEXT",
        action="append",
        help="rows whose table, workload or model has every word of TEXT; may be repeated",
    )
    add("--no-peers", action="store_true", help="time catreg alone")
    add(
        "--cap",
        metavar="SECONDS",
        type=float,
        help=f"end a run after this (default {Limits.cap:g})",
    )
    add("--seed", type=int, default=0, help="the seed of the data")
    add("--save", metavar="FILE", type=Path, help="write catreg's figures as JSON")
    add("--compare", metavar="FILE", type=Path, help="flag regressions from a saved run")
    arguments = parser.parse_args()
    if arguments.compare and not arguments.compare.is_file():
        parser.error(f"there is no saved run at {arguments.compare}")
    return arguments


def machine() -> str:
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return f"{system}; Python {platform.python_version()}, {versions}"


def measure(arguments: argparse.Namespace) -> sections.Run:
    def wanted(*labels: str) -> bool:
        text = " ".join(labels).lower()
        return any(all(w in text for w in only.lower().split()) for only in arguments.only or [""])

    scale, limits = (QUICK_SCALE, QUICK_LIMITS) if arguments.quick else (1, Limits())
    limits = replace(limits, cap=arguments.cap or limits.cap)
    run = sections.Run(limits, with_peers=not arguments.no_peers, with_goals=not arguments.quick)
    chosen = {
        title: [
            replace(case, data=replace(case.data.scaled(scale), seed=arguments.seed))
            for case in cases
            if wanted(title, case.data.label, case.label)
        ]
        for title, (_, cases) in SECTIONS.items()
    }
    peers = [peer for cases in chosen.values() for case in cases for peer in case.goals]
    needs = {module for peer in peers if callable(peer.call) for module in peer.needs}
    PROCESSES.set_forkserver_preload(["benchmarks.sections", *(needs if run.with_peers else [])])
    for title, (section, _) in SECTIONS.items():
        section(run, title, chosen[title])
    if wanted("Import"):
        sections.imports(run, "Import", IMPORTS if run.with_peers else ["catreg"])
    return run


def compare(run: sections.Run, saved: dict[str, float]) -> None:
    table = Table("Against the saved run", "figure", "saved", "now", "change", "")
    shared = [name for name in run.figures if name in saved]
    if not shared:
        run.faults.append("The saved run has no figure in common with this one.")
    for name in shared:
        change = run.figures[name] / saved[name]
        flag = "**regression**" if change > REGRESSION else ""
        table.row(name, figure(saved[name]), figure(run.figures[name]), f"{change - 1:+.0%}", flag)
        if flag:
            run.faults.append(f"{name}: {figure(change)} times the saved figure")


def main() -> None:
    arguments = parse_arguments()
    saved = arguments.compare and json.loads(arguments.compare.read_text())
    if saved and saved["quick"] != arguments.quick:
        sys.exit("A quick run and a full run cannot be compared.")
    print(machine(), flush=True)
    run = measure(arguments)
    if not (run.figures or run.faults):
        sys.exit(f"No workload matches {arguments.only}.")
    if saved:
        compare(run, saved["figures"])
    if arguments.save:
        record = {"machine": machine(), "quick": arguments.quick, "figures": run.figures}
        arguments.save.write_text(json.dumps(record, indent=2) + "\n")
    if run.faults:
        sys.exit("\n".join(["", *run.faults]))


if __name__ == "__main__":
    main()
