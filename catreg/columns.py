"""A frame's column, in whatever dtype, as plain numbers or as a coded factor."""

import itertools
import numbers
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from catreg.arrays import Array, Bools, Index, Ints
from catreg.errors import DataError, listing

# A number as people type one: "3,5", "1 200", "12%", "$4.50", "1e-3".
_TYPED_NUMBER = re.compile(r"[-+\u2212]?[$€£]?\s?[.,]?\d[\d\s.,']*([eE][-+]?\d+)?\s?[%$€£]?")
_GLANCE = 4096
_MANY_LABELS = 100_000


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels as integer codes, with -1 for a missing value.

    `plain` marks text that nobody has declared to be categorical, which may be a slip.
    """

    codes: Ints
    levels: tuple[Any, ...]
    ordered: bool = False
    plain: bool = False
    contrast: Any = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Index) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered, self.plain, self.contrast)

    def recoded(self, levels: Sequence[Any]) -> "Factor":
        """The same labels under other levels; a label that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        place = {level: code for code, level in enumerate(levels)}
        table = np.array([*(place.get(level, -1) for level in self.levels), -1])
        codes = table.astype(code_type(len(levels))).take(self.codes)
        return replace(self, codes=codes, levels=tuple(levels))

    def used(self) -> Bools:
        for codes in self.codes[:_GLANCE], self.codes:
            used = np.zeros(len(self.levels) + 1, bool)
            used[codes] = True  # a missing value marks the spare place at the end
            if used[:-1].all():
                break
        return used[:-1]

    def used_levels(self) -> list[Any]:
        return list(itertools.compress(self.levels, self.used().tolist()))

    def compact(self) -> "Factor":
        """Without the levels that no row has."""
        return self if self.used().all() else self.recoded(self.used_levels())


# Numbers have a row for each row of the frame, and may have several columns.
Values: TypeAlias = Factor | Array


def code_type(n_levels: int) -> np.dtype[Any]:
    """The narrowest signed type that holds the codes."""
    return np.min_scalar_type(-n_levels - 1)


def read_values(column: Any, name: object) -> Values:
    """Read a Series as numbers, with NaN where missing, or as a factor."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(column.array.codes, tuple(dtype.categories.tolist()), bool(dtype.ordered))
    if dtype.kind in "iuf":
        if isinstance(dtype, np.dtype):
            return column.to_numpy()
        whole = dtype.kind != "f" and not column.hasnans
        return column.to_numpy(np.int64) if whole else column.to_numpy(float, na_value=np.nan)
    if dtype.kind == "b" and isinstance(dtype, np.dtype):
        return Factor(column.to_numpy().view(np.int8), (False, True), ordered=True)
    if dtype.kind == "c":
        raise DataError(f"{name!r} holds complex numbers. Use their real part or their size.")
    factor = _labels(column, name)
    if factor.levels and all(map(_is_number, factor.levels)):
        whole = all(isinstance(level, int) for level in factor.levels) and not column.hasnans
        numbers = np.array([*factor.levels, 0 if whole else np.nan], int if whole else float)
        return numbers[factor.codes]
    return factor


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def _labels(column: Any, name: object) -> Factor:
    if hasattr(getattr(column.dtype, "pyarrow_dtype", None), "ordered"):
        import pyarrow  # an Arrow dictionary is a Categorical by another name

        return as_factor(read_values(pyarrow.array(column).to_pandas(), name))
    try:
        codes, found = column.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"{name!r} must hold one number or label in each row: {error}.") from None
    try:
        identifies = len(found) == len(column) > _MANY_LABELS  # and so is never a predictor
        order = np.arange(len(found)) if identifies else found.argsort()
    except TypeError:  # numbers among words, say
        order = np.argsort([str(label) for label in found])
    labels = found.take(order).tolist()
    if not isinstance(found.dtype, pd.StringDtype):
        labels = [v.item() if isinstance(v, np.number | np.bool_) else v for v in labels]
    logical = all(isinstance(label, bool) for label in labels)
    rank = np.append(np.argsort(order), -1).astype(code_type(len(order)))
    return Factor(rank.take(codes), tuple(labels), logical, not logical)


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=str)


def as_factor(values: Values) -> Factor:
    """Take each distinct number as a level."""
    if isinstance(values, Factor):
        return values
    if values.dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < _GLANCE:
            wide = values.astype(np.int16) if values.dtype == np.int8 and low else values
            codes = (wide - low if low else values).astype(code_type(high - low))
            return Factor(codes, tuple(range(low, high + 1)), ordered=True)
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes.astype(code_type(len(levels))), tuple(levels.tolist()), ordered=True)


def declared(values: Values, levels: Iterable[Any], name: object) -> Factor:
    """A factor with the levels that the user listed, in that order."""
    if isinstance(levels, str | set | frozenset) or not isinstance(levels, Iterable):
        raise DataError(f"The levels of {name!r} must be a list in order, not {levels!r}.")
    order = [level.item() if isinstance(level, np.generic) else level for level in levels]
    if len(known := set(order)) < len(order):
        raise DataError(f"The levels of {name!r} list a label twice: {listing(order, 12)}.")
    factor = as_factor(values)
    if unlisted := [level for level in factor.used_levels() if level not in known]:
        raise DataError(
            f"{name!r} has {listing(unlisted)}, which levels= does not list "
            f"({listing(order, 12)}). Add it to the levels, or mend the data."
        )
    return replace(factor.recoded(order), ordered=True, plain=False)


def is_whole(values: Values) -> bool:
    """Whether every value is present and finite, told in one quick sweep."""
    if isinstance(values, Factor):
        return bool(values.codes.min(initial=0) >= 0)
    return values.dtype.kind != "f" or bool(np.isfinite(np.einsum("i->", values.reshape(-1))))


def missing_rows(values: Values) -> Bools:
    return values.codes < 0 if isinstance(values, Factor) else np.isnan(values)


def check_finite(values: Values, name: object, index: Sequence[Hashable]) -> None:
    """Refuse an infinity, or a missing value that an expression has made of present ones."""
    bad = np.argwhere(values.codes < 0 if isinstance(values, Factor) else ~np.isfinite(values))
    if len(bad):
        value = "missing" if isinstance(values, Factor) else values[tuple(bad[0])]
        raise DataError(
            f"{name!r} is {value} in the row labelled {index[bad[0][0]]}. "
            "Correct the data there, or set the value to NaN to drop the row."
        )


def check_plain_text(factor: Factor, name: object) -> None:
    """Refuse undeclared labels that look like a slip in typing or reading the data."""
    if not factor.plain:
        return
    mend = f"If the labels are right as they are, make {name!r} a Categorical or wrap it in C()."
    sample = factor.levels[:: len(factor.levels) // _GLANCE + 1]
    if any(hasattr(level, "isoformat") or hasattr(level, "freqstr") for level in sample):
        raise DataError(
            f"{name!r} holds dates or times, such as {sample[0]}. Make a number of it, such as "
            f"the days since a start date, or wrap it in C() for one level per value."
        )
    texts = [level for level in sample if not _is_number(level)]
    words = {text for text in texts if not _TYPED_NUMBER.fullmatch(str(text).strip())}
    in_words = np.array([level in words for level in factor.levels])
    few_rows = len(words) < len(sample) == len(in_words) and in_words[factor.codes].mean() < 0.1
    if 2 * len(words) < len(sample) or few_rows:
        unread = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").isna()
        odd = [text for text, is_unread in zip(texts, unread) if is_unread]
        found = f"see {listing(odd, 3)}" if odd else "they are stored as text in the rows used"
        raise DataError(
            f"{name!r} is text but mostly holds numbers; {found}. Convert it "
            "with pandas.to_numeric, or read it with decimal=, thousands= or na_values=. " + mend
        )
    seen: dict[str, Any] = {}
    for level in factor.levels:
        key = "".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
        if not key:
            raise DataError(
                f"{name!r} has the blank label {level!r}. Replace it with NaN if it means "
                "missing. " + mend
            )
        if seen.setdefault(key, level) is not level:
            raise DataError(
                f"{name!r} has labels that differ only in case or spacing: {seen[key]!r} and "
                f"{level!r}. Unify them, with .str.strip().str.lower() for instance. " + mend
            )
