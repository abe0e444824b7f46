"""The manual's code, the docstrings' examples and the reproduction all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import catreg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = {m.name for m in pkgutil.walk_packages(catreg.__path__, "catreg.")} - {"catreg.__main__"}
plt.switch_backend("agg")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})
    plt.close("all")


def test_the_readme_shows_its_examples_real_output(capsys):
    exec(blocks(PAGES[0], "python")[0], {})
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstring_examples():
    scope = {"catreg": catreg, "np": np, "pd": pd}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=scope) for name in MODULES]
    assert sum(result.attempted for result in results) > 30
    assert sum(result.failed for result in results) == 0


def test_the_api_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert script["page"]() == script["PAGE"].read_text("utf-8"), "run: python docs/write_api.py"


def test_the_reproduction(capsys):
    runpy.run_module("catreg", run_name="__main__")
    housing, price = capsys.readouterr().out.split("PRICE")
    for deviance, df in (217.456, 46), (38.662, 34), (27.294, 17), (38.105, 34), (47.728, 40):
        assert re.search(rf"{deviance} +{df} +{deviance} +{df}", housing)
    assert "72 cells, 24 strata, 1,681 people" in housing
    assert (housing.count("are equivalent"), housing.count("totals are not fitted")) == (2, 1)
    assert len(re.findall(r"10\.333 +9\.333 +10\.333", price)) == 6
    assert "constructed" in price


def test_importing_catreg_loads_no_optional_package():
    code = (
        "import sys, statsmodels.base.model; before = set(sys.modules); import catreg;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    optional = {"matplotlib", "sklearn", "narwhals", "pyarrow", "polars", "duckdb", "dask"}
    assert "catreg" in loaded and not optional & set(loaded)
