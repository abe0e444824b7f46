"""Time a function of peers.R in an R process, by the same rule as a Python call."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.calls import Answer, Model
from benchmarks.timing import Failed, Limits, Skipped, Timing, best_of

HERE = Path(__file__).parent


def time_in_r(
    call: str,
    frame: pd.DataFrame,
    model: Model,
    *,
    limits: Limits,
    setup: str | None = None,
    needs: Sequence[str] = (),
) -> Timing:
    """As `timing.time_apart`. Starting R and handing it the frame are not timed."""
    rscript = shutil.which("Rscript")
    if rscript is None:
        raise Skipped("no Rscript")
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as errors:
        folder = Path(name)
        job = {"call": call, "setup": setup, "needs": needs, "model": asdict(model)}
        job |= {"rows": len(frame), "columns": [_write(frame[c], folder) for c in frame]}
        (folder / "job.json").write_text(json.dumps(job))
        command = [rscript, HERE / "serve.R", HERE / "peers.R", folder]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as r:
            try:
                return best_of(lambda: _run(r, limits.cap), limits)
            except EOFError:
                errors.seek(0)
                raise Failed(errors.read()[-300:]) from None
            finally:
                r.kill()


def _write(column: pd.Series, folder: Path) -> dict[str, Any]:
    """Write a column as raw doubles, and describe it."""
    description = {"name": column.name}
    values = column
    if column.dtype == "category":
        description["levels"] = list(column.cat.categories)
        description["class"] = ["ordered", "factor"] if column.cat.ordered else "factor"
        values = column.cat.codes
    values.to_numpy(float).tofile(folder / column.name)
    return description


def _run(r: subprocess.Popen[str], cap: float) -> Timing:
    print(file=r.stdin, flush=True)
    greeting = r.stdout.readline().strip()
    if greeting.startswith("no "):
        raise Skipped(greeting)
    with ThreadPoolExecutor(1) as reader:
        try:
            line = reader.submit(r.stdout.readline).result(timeout=cap)
        except TimeoutError:
            r.kill()
            return Timing(cap, capped=True)
    if not line:
        raise EOFError
    reply = json.loads(line)
    answer = Answer(*(reply[key] and np.array(reply[key], float) for key in Answer._fields))
    return Timing(reply["seconds"][0], answer)
