"""Tables as text, Markdown, LaTeX or HTML, in which every label stays plain text."""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

Markup: TypeAlias = Literal["text", "markdown", "latex", "html"]

_MOST_PRINTED_ROWS = 500
# Jupyter reads text between dollar signs as mathematics, except within these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # these would join the \\ that ends the row before
    | {"\N{MULTIPLICATION SIGN}": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$"}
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
        return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", html.escape(plain, quote=False))
    if markup == "latex":
        return re.sub(r"-(?=-)", "-{}", plain.translate(_LATEX))  # -- would be one dash
    return html.escape(plain) if markup == "html" else plain


def number(value: float, digits: int = 4) -> str:
    """A number to so many decimals, or in scientific notation where those would hide it."""
    if np.isnan(value):
        return ""
    plain = value == 0 or 10.0 ** (1 - digits) <= abs(value) < 1e9
    return f"{value:.{digits}f}" if plain else f"{value:.{max(digits - 2, 1)}e}"


def p_value(value: float, digits: int = 4) -> str:
    if np.isnan(value):
        return ""
    return f"<{10.0**-digits:.{digits}f}" if value < 10.0**-digits else f"{value:.{digits}f}"


def count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.2f}"


def render_table(
    header: Sequence[object], body: Sequence[Sequence[object]], markup: Markup, n_labels: int = 1
) -> str:
    """A table whose first `n_labels` columns are aligned left, and the rest right.

    A heading that is a tuple has a line for each of its parts.
    """
    stacks = [
        [escape(line, markup) for line in (cell if isinstance(cell, tuple) else [cell])]
        for cell in header
    ]
    if markup == "markdown":  # it has one row of headings
        stacks = [[": ".join(filter(None, stack))] for stack in stacks]
    depth = max(map(len, stacks))
    head = [list(row) for row in zip(*([""] * (depth - len(s)) + s for s in stacks))]
    rows = [[escape(cell, markup) for cell in row] for row in body] or [[""] * len(stacks)]
    aligns = "l" * n_labels + "r" * (len(stacks) - n_labels)
    if markup == "html":
        return _html_table(head, rows, aligns)

    def lines(**style: str) -> list[str]:
        plain = {"data_fmts": ["%s"], "table_dec_above": None, "table_dec_below": None}
        text = SimpleTable([*head, *rows]).as_text(data_aligns=aligns, **plain, **style)
        return text.split("\n")

    if markup == "latex":
        found, rule = lines(colsep=" & ", row_post=r" \\"), r"\hline"
        ruled = [rule, *found[:depth], rule, *found[depth:], rule]
        return "\n".join([rf"\begin{{tabular}}{{{aligns}}}", *ruled, r"\end{tabular}"])
    if markup == "markdown":
        found = lines(colsep=" | ", row_pre="| ", row_post=" |")
        rule = "".join("|:--" if align == "l" else "|--:" for align in aligns) + "|"
    else:
        found = lines(colsep="  ")
        rule = "-" * len(found[0])
    return "\n".join(line.rstrip() for line in [*found[:depth], rule, *found[depth:]])


def _html_table(head: list[list[str]], rows: list[list[str]], aligns: str) -> str:
    def aligned(row: list[str]) -> list[str]:
        return [
            f'<div style="text-align: {"left" if align == "l" else "right"}">{cell}</div>'
            for cell, align in zip(row, aligns)
        ]

    columns = pd.MultiIndex.from_arrays([aligned(row) for row in head])
    frame = pd.DataFrame(map(aligned, rows), columns=columns)
    return frame.to_html(index=False, escape=False, border=0, sparsify=False, classes=_NO_MATH)


def render_text(text: str, markup: Markup) -> str:
    """A paragraph."""
    escaped = escape(text, markup)
    if markup == "text":
        return textwrap.fill(escaped, 88, break_on_hyphens=False)
    return f'<p class="{_NO_MATH}">{escaped}</p>' if markup == "html" else escaped


def render_notes(notes: Iterable[str], markup: Markup) -> str:
    """Paragraphs, one after another."""
    gap = "\n" if markup in ("text", "html") else "\n\n"
    return gap.join(render_text(note, markup) for note in notes if note)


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


class NotedFrame(Document, pd.DataFrame):
    """A DataFrame of tests that prints rounded, with the note kept in ``attrs["note"]``."""

    @classmethod
    def of(cls, frame: pd.DataFrame, note: str) -> Self:
        noted = cls(frame)
        noted.attrs["note"] = note
        return noted

    def render(self, markup: Markup) -> str:
        shown = self.drop(columns="note", errors="ignore")
        header = [self.index.name or "", *shown.columns]
        table = render_table(header, list(zip(self.index, *_cells(shown, 3))), markup)
        remarks = [f"{row}: {remark}" for row, remark in self.get("note", {}).items() if remark]
        return f"{table}\n\n{render_notes([self.attrs.get('note', ''), *remarks], markup)}"


class EstimateFrame(NotedFrame):
    """A DataFrame of estimates that prints every column, where pandas would hide the middle."""

    def render(self, markup: Markup) -> str:
        shown = self.reset_index(drop=self.index.names == [None])
        shown = shown.loc[:, (shown != "").any()]  # `equation` is blank where there is only one
        n_labels = list(shown).index("estimate") if "estimate" in shown else 0
        table = render_table(list(shown), list(zip(*_cells(shown, 4))), markup, n_labels)
        return f"{table}\n\n{render_notes([self.attrs.get('note', '')], markup)}"

    def __repr__(self) -> str:
        return self.as_text() if len(self) <= _MOST_PRINTED_ROWS else repr(pd.DataFrame(self))

    def _repr_html_(self) -> str:
        return self.as_html() if len(self) <= _MOST_PRINTED_ROWS else self.to_html(max_rows=10)


def _cells(frame: pd.DataFrame, digits: int) -> list[list[object]]:
    """The printed cells, column by column."""

    def cell(value: object, column: object) -> object:
        if not isinstance(value, float):
            return value
        if np.isnan(value):
            return ""
        if column == "p_value":
            return p_value(value)
        if column == "statistic" and abs(value) < 1:  # a tiny one says no more than zero
            return f"{value:z.3f}"
        if str(column).startswith("df"):
            return count(value)
        return number(value, 3 if column == "statistic" else digits)

    return [[cell(value, name) for value in column] for name, column in frame.items()]
