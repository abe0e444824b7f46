"""How terms become columns: patsy's choice of contrasts and names, without its matrices."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import patsy

from catreg.arrays import Floats
from catreg.columns import Factor, Values
from catreg.errors import FormulaError, suggestion
from catreg.formula.expression import Expression
from catreg.formula.terms import INTERCEPT, Term, variables_of
from catreg.linalg import Entries

MAX_COEFFICIENTS = 16_000
_MAX_CONTRAST_LEVELS = 4_000


@dataclass(frozen=True, eq=False)
class Coding:
    """The columns of one variable within a term.

    For a factor, `weights` says what each level (row) gives each column; numbers have no levels.
    """

    variable: Expression
    suffixes: Sequence[str]
    n_levels: int = 0
    weights: Entries | None = None
    indicators: bool = False  # each column marks one level


@dataclass(frozen=True, eq=False)
class Subterm:
    """Columns that are the products of their codings' columns, the first varying fastest."""

    term: Term
    codings: tuple[Coding, ...]

    @cached_property
    def width(self) -> int:
        return math.prod(len(coding.suffixes) for coding in self.codings)

    @property
    def factors(self) -> list[Coding]:
        return [coding for coding in self.codings if coding.n_levels]

    @property
    def names(self) -> list[str]:
        parts = [[c.variable.name + s for s in c.suffixes] for c in reversed(self.codings)]
        return [":".join(reversed(names)) or "Intercept" for names in itertools.product(*parts)]


def code_terms(
    terms: Sequence[Term], intercept: bool, variables: Mapping[Expression, Values]
) -> list[Subterm]:
    """The subterms of a formula, in patsy's order."""
    used = variables_of(terms)
    number = {variable: i for i, variable in enumerate(used)}
    check_size({term: _fewest_columns(term, variables) for term in terms})
    plan = _patsy_plan(
        tuple(tuple(number[variable] for variable in term.variables) for term in terms),
        tuple(isinstance(variables[variable], Factor) for variable in used),
        intercept,
    )
    needed = {choice for _, choices in plan for choice in choices}
    codings = {(i, full): _code(used[i], variables[used[i]], full) for i, full in needed}
    return [
        Subterm(INTERCEPT if place is None else terms[place], tuple(codings[c] for c in choices))
        for place, choices in plan
    ]


def _fewest_columns(term: Term, variables: Mapping[Expression, Values]) -> int:
    values = (variables[variable] for variable in term.variables)
    return math.prod(len(v.levels) - 1 if isinstance(v, Factor) else _width(v) for v in values)


def _width(numbers: Any) -> int:
    return numbers.shape[1] if numbers.ndim == 2 else 1


def check_size(coefficients: Mapping[Term, int], response: str = "", n_levels: int = 0) -> None:
    if (total := sum(coefficients.values())) > MAX_COEFFICIENTS:
        term = max(coefficients, key=coefficients.__getitem__)
        raise FormulaError(
            f"The model needs at least {total:,} coefficients, {coefficients[term]:,} of them for "
            f"{term.name!r}; the limit is {MAX_COEFFICIENTS:,}. Drop that term, or merge levels."
            + f" The response {response!r} has {n_levels:,} levels."
            * (n_levels > 2)
        )


_Choices = tuple[tuple[int, bool], ...]


@lru_cache(maxsize=256)
def _patsy_plan(
    terms: tuple[tuple[int, ...], ...], is_factor: tuple[bool, ...], intercept: bool
) -> list[tuple[int | None, _Choices]]:
    """For each subterm, its term, and its variables with whether each keeps all of its levels.

    That depends only on the shape of the formula, so patsy is shown a two-row skeleton.
    """
    skeleton = {str(i): np.array([False, True] if f else [0, 1]) for i, f in enumerate(is_factor)}
    place = {patsy.Term([patsy.LookupFactor(str(i)) for i in t]): k for k, t in enumerate(terms)}
    (info,) = patsy.design_matrix_builders(
        [[patsy.INTERCEPT] * intercept + list(place)],
        lambda: iter([skeleton]),
        patsy.EvalEnvironment([]),
    )

    def choices(subterm: Any) -> _Choices:
        full = {f for f, coded in subterm.contrast_matrices.items() if coded.matrix.shape[1] == 2}
        return tuple((int(factor.name()), factor in full) for factor in subterm.factors)

    return [(place.get(term), choices(s)) for term, subs in info.term_codings.items() for s in subs]


def _code(variable: Expression, values: Values, full: bool) -> Coding:
    if not isinstance(values, Factor):
        width = _width(values)
        return Coding(variable, [f"[{i}]" for i in range(width)] if width > 1 else [""])
    levels = list(values.levels)
    contrast = values.contrast and values.contrast.value
    contrast = contrast() if callable(contrast) else contrast
    if contrast is None or type(contrast) is patsy.Treatment:
        reference = None if full else _reference(variable, levels, contrast)
        kept = [i for i in range(len(levels)) if i != reference]
        suffixes = [f"[{'' if full else 'T.'}{_level_text(levels[i])}]" for i in kept]
        weights = Entries.ones(np.array(kept, int), np.arange(len(kept)))
        return Coding(variable, suffixes, len(levels), weights, indicators=True)
    matrix, suffixes = _contrast_matrix(variable, levels, contrast, full)
    return Coding(variable, suffixes, len(levels), Entries.of(matrix))


def _level_text(level: object) -> str:
    return level.decode() if isinstance(level, bytes) else str(level)


def _reference(variable: Expression, levels: list[Any], treatment: Any) -> int:
    reference = treatment and treatment.reference
    if reference is None:
        return 0
    if reference in levels:
        return levels.index(reference)
    # patsy reads an integer as a position; among numeric levels that would hide a slip.
    numeric = all(isinstance(level, int | float) for level in levels)
    is_position = isinstance(reference, int) and (reference <= 0 or not numeric)
    if is_position and -len(levels) <= reference < len(levels):
        return reference % len(levels)
    raise FormulaError(
        f"{variable.name!r} has no rows at the level {reference!r}. {suggestion(reference, levels)}"
    )


def _contrast_matrix(
    variable: Expression, levels: list[Any], contrast: Any, full: bool
) -> tuple[Floats, list[str]]:
    if len(levels) > _MAX_CONTRAST_LEVELS:
        raise FormulaError(
            f"{variable.name!r} has {len(levels):,} levels; the limit for contrasts other than "
            f"Treatment is {_MAX_CONTRAST_LEVELS:,}."
        )
    try:
        if hasattr(contrast, "code_with_intercept"):
            code = contrast.code_with_intercept if full else contrast.code_without_intercept
            contrast = code(levels)
        if not isinstance(contrast, patsy.ContrastMatrix):
            matrix = np.asarray(contrast, float).reshape(len(contrast), -1)
            contrast = patsy.ContrastMatrix(matrix, [f"[custom{i}]" for i in range(len(matrix.T))])
    except (patsy.PatsyError, TypeError, ValueError) as error:
        raise FormulaError(f"{variable.name!r} has no usable contrast: {error}") from None
    if len(contrast.matrix) != len(levels):
        raise FormulaError(
            f"The contrast of {variable.name!r} has {len(contrast.matrix)} rows, but "
            f"{len(levels)} levels occur in the data."
        )
    return contrast.matrix, contrast.column_suffixes


def read_hypothesis(hypothesis: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q of the hypothesis R b = q, given in any of the forms that statsmodels takes."""
    try:
        constraint = patsy.DesignInfo(list(names)).linear_constraint(hypothesis)
    except (patsy.PatsyError, ValueError) as error:
        raise FormulaError(
            f"The hypothesis is not understood: {error}\n{suggestion(hypothesis, names)}"
        ) from None
    return constraint.coefs, constraint.constants[:, 0]
