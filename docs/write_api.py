"""Writes api.md from the docstrings: ``python docs/write_api.py``."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import catreg
import catreg.sklearn

PAGE = Path(__file__).with_name("api.md")
MODULES = (catreg.datasets, catreg.plots, catreg.sklearn)
COMMON = re.compile(r"Other Parameters\n-+\n(.*?)\n\n(?=Returns)", re.DOTALL)


def signature(value) -> str:
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def entry(level: int, name: str, value, callable_too: bool = True) -> str:
    text = COMMON.sub("", inspect.getdoc(value) or "")
    opening, _, rest = text.partition("\n\n")
    call = signature(value) if callable(value) and callable_too else ""
    details = f"```text\n{rest}\n```\n\n" if rest else ""
    return f"{'#' * level} `{name}{call}`\n\n{opening}\n\n{details}"


def members(kind: type) -> str:
    own = [base for base in kind.__mro__ if base.__module__.startswith("catreg")]
    names = sorted({name for base in own for name in vars(base) if not name.startswith("_")})
    values = {name: inspect.getattr_static(kind, name) for name in names}
    documented = {
        name: getattr(kind, name)
        for name, value in values.items()
        if isinstance(value, property | cached_property | classmethod) or inspect.isfunction(value)
        if value.__doc__ and getattr(value, "__module__", "catreg").startswith("catreg")
    }
    return "".join(entry(4, f"{kind.__name__}.{name}", v) for name, v in documented.items())


def public(module) -> dict:
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    ]
    return {name: v for name in names if not inspect.ismodule(v := getattr(module, name))}


def page() -> str:
    common = COMMON.search(inspect.getdoc(catreg.loglinear))[1]
    text = "# API reference\n\nWritten from the docstrings by `write_api.py`.\n\n"
    text += f"## Options of every model\n\n```text\n{common}\n```\n\n"
    for module in (catreg, *MODULES):
        text += f"## `{module.__name__}`\n\n"
        for name, value in public(module).items():
            text += entry(3, name, value) + (members(value) if inspect.isclass(value) else "")
    text += "## What the calls return\n\n"
    calls = [value for value in public(catreg).values() if inspect.isfunction(value)]
    for kind in dict.fromkeys(inspect.signature(call).return_annotation for call in calls):
        if (
            getattr(kind, "__module__", "").startswith("catreg")
            and kind.__name__ not in catreg.__all__
        ):
            text += entry(3, kind.__name__, kind, callable_too=False) + members(kind)
    return text.rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
