"""Tables as text, Markdown, LaTeX or HTML, in which every label stays plain text."""

import html
import re
import textwrap
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

Markup: TypeAlias = Literal["text", "markdown", "latex", "html"]

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # these would join the \\ that ends the row before
    | {
        character: f"\\text{name}{{}}"
        for character, name in zip(
            "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar")
        )
    }
)


def escape(text: object, markup: Markup) -> str:
    plain = re.sub(r"[\r\n\t]+", " ", str(text))
    if markup == "markdown":
        return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", html.escape(plain, quote=False))
    if markup == "latex":
        return plain.translate(_LATEX)
    return html.escape(plain) if markup == "html" else plain


def number(value: float, digits: int = 4) -> str:
    """A number to so many decimals, or in scientific notation where those would hide it."""
    if np.isnan(value):
        return ""
    plain = value == 0 or 10.0 ** (1 - digits) <= abs(value) < 1e9
    return f"{value:.{digits}f}" if plain else f"{value:.{max(digits - 2, 1)}e}"


def p_value(value: float) -> str:
    return "" if np.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.2f}"


def render_table(
    header: Sequence[object], body: Sequence[Sequence[object]], markup: Markup, n_labels: int = 1
) -> str:
    """A table whose first `n_labels` columns are aligned left, and the rest right."""
    head = [escape(cell, markup) for cell in header]
    rows = [[escape(cell, markup) for cell in row] for row in body]
    if markup == "html":
        frame = pd.DataFrame(rows, columns=head)
        return frame.to_html(index=False, escape=False, border=0, justify="right")
    rows = rows or [[""] * len(head)]
    aligns = "l" * n_labels + "r" * (len(head) - n_labels)
    table = SimpleTable([head, *rows])
    plain = {
        "data_aligns": aligns,
        "data_fmts": ["%s"],
        "table_dec_above": None,
        "table_dec_below": None,
    }
    if markup == "latex":
        lines = table.as_text(**plain, colsep=" & ", row_post=r" \\").splitlines()
        lines = [rf"\begin{{tabular}}{{{aligns}}}", r"\hline", lines[0], r"\hline", *lines[1:]]
        return "\n".join([*lines, r"\hline", r"\end{tabular}"])
    if markup == "markdown":
        first, *rest = table.as_text(
            **plain, colsep=" | ", row_pre="| ", row_post=" |"
        ).splitlines()
        rule = "".join("|:--" if align == "l" else "|--:" for align in aligns) + "|"
        return "\n".join([first, rule, *rest])
    first, *rest = table.as_text(**plain, colsep="  ").splitlines()
    return "\n".join(line.rstrip() for line in [first, "-" * len(first), *rest])


def render_text(text: str, markup: Markup) -> str:
    """A paragraph."""
    if markup == "text":
        return textwrap.fill(escape(text, markup), 88, break_on_hyphens=False)
    return f"<p>{escape(text, markup)}</p>" if markup == "html" else escape(text, markup)


class Document:
    """Something that can be written in each markup, and shows itself in a terminal or Jupyter."""

    def render(self, markup: Markup) -> str:
        raise NotImplementedError

    def as_text(self) -> str:
        """Plain text."""
        return self.render("text")

    def as_markdown(self) -> str:
        """Markdown, with pipe tables."""
        return self.render("markdown")

    def as_latex(self) -> str:
        """LaTeX that needs no package."""
        return self.render("latex")

    def as_html(self) -> str:
        """HTML."""
        return self.render("html")

    __repr__ = as_text
    _repr_html_ = as_html


class NotedFrame(pd.DataFrame):
    """A DataFrame that prints with a note, kept in ``attrs["note"]``, on what it shows."""

    @classmethod
    def of(cls, frame: pd.DataFrame, note: str) -> "NotedFrame":
        noted = cls(frame)
        noted.attrs["note"] = note
        return noted

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{render_text(self.attrs.get('note', ''), 'text')}"

    def _repr_html_(self) -> Any:
        return self.to_html(max_rows=60, border=0) + render_text(self.attrs.get("note", ""), "html")
