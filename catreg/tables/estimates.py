"""A fit's coefficients arranged for a reader: by variable and level, with reference rows."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from catreg.arrays import Ints
from catreg.columns import Factor
from catreg.data.options import as_list
from catreg.engine.design import Role
from catreg.engine.problem import Problem
from catreg.errors import DataError, suggestion
from catreg.fitting.result import Result
from catreg.fitting.wording import ratio_name
from catreg.formula.coding import Coding, Subterm
from catreg.tables.labels import Naming, plain_name

Fits: TypeAlias = Result | Sequence[Result] | Mapping[str, Result]
Interval: TypeAlias = Literal["wald", "profile"]

_TIMES = " \N{MULTIPLICATION SIGN} "


class Line(NamedTuple):
    """A row of a table: some variables, each at a level or None. Thresholds have no variables."""

    variables: tuple[Hashable, ...]
    levels: tuple[Any, ...]
    in_scale: bool = False

    def variable_label(self, naming: Naming) -> str:
        if not self.variables:
            return f"{'Threshold' if self.levels else 'Intercept'} (link scale)"
        return _TIMES.join(map(naming.variable, self.variables)) + " (scale)" * self.in_scale

    def level_label(self, naming: Naming) -> str:
        if not self.variables:
            return "".join(self.levels)
        pairs = zip(self.variables, self.levels)
        return _TIMES.join(naming.level(name, level) for name, level in pairs if level is not None)


class Cell(NamedTuple):
    """An estimate. Where it is not an ordinary one, `status` says what it is."""

    estimate: float
    conf_low: float = np.nan
    conf_high: float = np.nan
    p_value: float = np.nan
    status: Literal["", "reference", "aliased", "not finite"] = ""


@dataclass(frozen=True, eq=False)
class Column:
    """The estimates of one equation of one fit, or those that its equations share."""

    model: str
    equation: str
    measure: str
    cells: dict[Line, Cell]


def named_fits(fits: Fits) -> dict[str, Result]:
    """Fits by name. A lone fit needs none."""
    if isinstance(fits, Mapping):
        named = {str(name): fit for name, fit in fits.items()}
    else:
        listed = list(fits) if isinstance(fits, list | tuple) else [fits]
        named = {f"Model {i}" * (len(listed) > 1): fit for i, fit in enumerate(listed, 1)}
    for fit in named.values() or [None]:
        if not isinstance(fit, Result):
            raise DataError(
                "This takes a fit of one of catreg's regression models, or a list or dict of "
                f"them, not a {type(fit).__name__}."
            )
    return named


def arrange(
    fits: Mapping[str, Result],
    naming: Naming,
    *,
    exponentiate: bool,
    thresholds: bool,
    variables: Any,
    alpha: float,
    interval: Interval,
) -> tuple[list[Line], list[Column]]:
    """The rows that any of the fits has, with each term's together, and the columns."""
    # a:b in one fit is b:a in another; both take the order that was seen first.
    orders: dict[frozenset[Hashable], tuple[Hashable, ...]] = {}
    columns = []
    for name, fit in fits.items():
        ratio = ratio_name(fit._problem) if exponentiate else None
        found = _cells(fit, naming, ratio is not None, thresholds, alpha, interval)
        for equation, cells in found.items():
            cells = {_in_order(line, orders): cell for line, cell in cells.items()}
            heading = equation or "Shared" * (len(found) > 1)
            columns.append(Column(name, heading, ratio or "Coefficient", cells))
    terms: dict[tuple[Any, ...], dict[Line, None]] = {}
    for line in itertools.chain.from_iterable(column.cells for column in columns):
        key = (line.variables, line.in_scale, not line.variables and bool(line.levels))
        terms.setdefault(key, {})[line] = None
    lines = sorted(
        itertools.chain(*terms.values()), key=lambda line: (not line.variables, line.in_scale)
    )
    if variables is not None:
        lines = _only(lines, as_list(variables))
    if not lines:
        raise DataError("There are no slopes to show: the model has only its intercepts.")
    return lines, [column for column in columns if not column.cells.keys().isdisjoint(lines)]


def _in_order(line: Line, orders: dict[frozenset[Hashable], tuple[Hashable, ...]]) -> Line:
    order = orders.setdefault(frozenset(line.variables), line.variables)
    if order == line.variables or len(set(order)) < max(len(order), len(line.variables)):
        return line
    levels = tuple(line.levels[line.variables.index(name)] for name in order)
    return Line(order, levels, line.in_scale)


def _only(lines: list[Line], wanted: list[Hashable]) -> list[Line]:
    known = dict.fromkeys(name for line in lines for name in line.variables)
    for name in wanted:
        if name not in known:
            raise DataError(
                f"variables= names {name!r}, which no fit has. {suggestion(name, known)}"
            )
    return [line for line in lines if set(line.variables) <= set(wanted)]


def _cells(
    fit: Result,
    naming: Naming,
    exponentiate: bool,
    thresholds: bool,
    alpha: float,
    interval: Interval,
) -> dict[str, dict[Line, Cell]]:
    """By equation, with "" for what is shared."""
    problem, aliased = fit._problem, fit._estimate.aliased
    table = fit.coefficients(alpha=alpha, interval=interval)
    figures = table[["estimate", "conf_low", "conf_high", "p_value"]].to_numpy()
    equations = list(naming.equations(problem).values())

    def cell(number: int, as_ratio: bool) -> Cell:
        values, is_finite = figures[number], np.isfinite(figures[number, 0])
        with np.errstate(over="ignore"):
            estimate, low, high = np.exp(values[:3]) if as_ratio else values[:3]
        status: Any = "aliased" if aliased[number] else "" if is_finite else "not finite"
        return Cell(estimate, low, high, values[3], status)

    found: dict[str, dict[Line, Cell]] = {equation: {} for equation in ["", *equations]}
    intercepts: list[tuple[str, Cell]] = []
    for role, subterm, columns in _as_written(problem):
        own = equations if role == Role.SEPARATE and len(equations) > 1 else [""]
        if not subterm.codings:
            intercepts = [(e, cell(n, False)) for e, n in zip(equations, next(columns))]
            continue
        for line, is_reference in lines_of(problem, role, subterm):
            cells = [Cell(float(exponentiate), status="reference")] * len(own)
            if not is_reference:
                cells = [cell(number, exponentiate) for number in next(columns)[: len(own)]]
            for equation, each in zip(own, cells):
                found[equation][line] = each
    for equation, each in intercepts if thresholds else ():
        if problem.model.scale == "ordinal" and not found[equation]:
            found[""][Line((), (equation,))] = each
        else:
            found[equation if len(equations) > 1 else ""][Line((), ())] = each
    return {equation: cells for equation, cells in found.items() if cells}


def _as_written(problem: Problem) -> list[tuple[Role, Subterm, Iterator[Ints]]]:
    """Each subterm with its columns' coefficient numbers: main effects first, as in the formula."""
    columns = iter(problem.numbers.T)
    place = {term: i for i, term in enumerate(problem.formula.terms)}
    parts = [
        (role, subterm, iter(list(itertools.islice(columns, subterm.width))))
        for role, subterm in problem.design.subterms
    ]
    return sorted(parts, key=lambda part: (len(part[1].codings), place.get(part[1].term, 0)))


def lines_of(problem: Problem, role: Role, subterm: Subterm) -> Iterator[tuple[Line, bool]]:
    """A line for each column, and among them a factor's reference level, marked True."""
    names = tuple(_name(problem, coding) for coding in subterm.codings)
    parts = [_levels(problem, coding) for coding in subterm.codings]
    if len(parts) == 1 and subterm.codings[0].indicators:
        coded = set(parts[0])
        for level in _all_levels(problem, subterm.codings[0]):
            yield Line(names, (level,), role == Role.SCALE), level not in coded
        return
    for levels in itertools.product(*reversed(parts)):  # the first varies fastest
        yield Line(names, levels[::-1], role == Role.SCALE), False


def _name(problem: Problem, coding: Coding) -> Hashable:
    """The plain name, unless two factors of the fit would share it."""
    name, variable = plain_name(coding.variable), coding.variable
    shared = variable.source is not None and any(
        other != variable and other.columns == variable.columns and plain_name(other) == name
        for other in problem.variables
    )
    return variable.name if shared else name


def _all_levels(problem: Problem, coding: Coding) -> tuple[Any, ...]:
    factor = problem.sample.variables[coding.variable]
    assert isinstance(factor, Factor)
    return factor.levels


def _levels(problem: Problem, coding: Coding) -> list[Any]:
    """What each column stands for: a level, a contrast, a piece of a spline, or None."""
    if coding.indicators and coding.weights is not None:
        levels = _all_levels(problem, coding)
        return [levels[row] for row in coding.weights.rows]
    if coding.n_levels:
        return [f"contrast {suffix.strip('[].')}" for suffix in coding.suffixes]
    width = len(coding.suffixes)
    return [f"column {i + 1}" for i in range(width)] if width > 1 else [None]
