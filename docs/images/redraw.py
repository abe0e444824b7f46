"""Redraws the pictures in this folder, by running the code of the pages that show them."""

import contextlib
import re
from pathlib import Path

import matplotlib

HERE = Path(__file__).resolve().parent
matplotlib.use("agg")
matplotlib.rcParams["savefig.dpi"] = 90

with contextlib.chdir(HERE):
    for page in "tutorial.md", "plots.md":
        text = (HERE.parent / page).read_text("utf-8")
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)), {})
