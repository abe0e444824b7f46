"""Formula text to terms: patsy's grammar, plus ``.`` and backticks, within stated limits."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from catreg.errors import FormulaError, suggestion
from catreg.formula.expression import Expression, Scope, columns_of

MAX_TERMS = 5_000
MAX_INTERACTION_ORDER = 10

_QUOTED = re.compile(r"""`([^`]*)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


class Term:
    """A product of variables. Their order names the term, but does not tell terms apart."""

    def __init__(self, variables: Iterable[Expression]) -> None:
        self.variables = tuple(dict.fromkeys(variables))
        self.name = ":".join(variable.name for variable in self.variables) or "Intercept"
        self._set = frozenset(self.variables)

    def __reduce__(self) -> tuple[type["Term"], tuple[tuple[Expression, ...]]]:
        return Term, (self.variables,)

    def __hash__(self) -> int:
        return hash(self._set)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._set == other._set

    def __lt__(self, other: "Term") -> bool:
        """Whether this term is marginal to the other, as a is to a:b."""
        return self._set < other._set


INTERCEPT = Term(())


def variables_of(terms: Iterable[Term]) -> list[Expression]:
    return list(dict.fromkeys(variable for term in terms for variable in term.variables))


def find_term(name: str, terms: Collection[Term]) -> Term:
    """The term that a user means by a name, whatever its spacing or the order of its parts."""

    def parts(text: str) -> set[str]:
        return set(re.sub(r"[\s`]", "", text).replace('"', "'").split(":"))

    for term in terms:
        labels = ":".join(str(variable.label) for variable in term.variables)
        if parts(str(name)) in (parts(term.name), parts(labels)):
            return term
    names = [term.name for term in terms]
    hint = suggestion(name, names) if names else "It has no terms."
    raise FormulaError(f"{name!r} is not a term of the model. {hint}")


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Several response variables are wide counts."""

    response: tuple[Expression, ...]
    terms: tuple[Term, ...]
    intercept: bool = True

    def __str__(self) -> str:
        right = ["0"] * (not self.intercept) + [term.name for term in self.terms]
        return f"{' + '.join(e.name for e in self.response)} ~ {' + '.join(right) or 1}".strip()

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        return replace(self, terms=tuple(terms))


def read_formula(text: str, scope: Scope, reserved: Collection[Hashable] = ()) -> Formula:
    """Parse ``response ~ terms``, in which ``.`` is every column not otherwise spoken for."""
    sides = _parse(text).args
    if len(sides) != 2:
        raise FormulaError(f"{text!r} has no response. Write it as 'response ~ predictors'.")
    left = _Reader(scope, lambda: _Sum({})).read(sides[0])
    response = tuple(variables_of(left.terms))
    if not response or left.intercept is not None or len(response) != len(left.terms):
        raise FormulaError(
            f"The left side of {text!r} must be one response, or a sum of count columns."
        )
    right = read_terms(text, scope, [*reserved, *columns_of(response)])
    if both := [e.name for e in variables_of(right.terms) if e in response]:
        raise FormulaError(f"{both[0]!r} is on both sides of {text!r}. Remove it from one.")
    return replace(right, response=response)


def read_terms(text: str, scope: Scope, reserved: Collection[Hashable]) -> Formula:
    """Parse the right side only."""

    def other_columns() -> _Sum:
        others = (column for column in scope.columns if column not in reserved)
        return _Sum(dict.fromkeys(Term([Expression.of_column(column)]) for column in others))

    found = _Reader(scope, other_columns).read(_parse(text).args[-1])
    return Formula((), tuple(found.terms), found.intercept is not False)


def revise_formula(old: Formula, text: str, scope: Scope) -> Formula:
    """Parse a new formula for the same response, in which ``.`` is the old one."""
    *left, right = _parse(text).args
    old_response = _Sum(dict.fromkeys(Term([e]) for e in old.response))
    if left and list(_Reader(scope, lambda: old_response).read(left[0]).terms) != [
        *old_response.terms
    ]:
        raise FormulaError(f"{text!r} changes the response. Make a new fit for that.")
    old_terms = _Sum(dict.fromkeys(old.terms), None if old.intercept else False)
    found = _Reader(scope, lambda: old_terms, variables_of(old.terms)).read(right)
    return Formula(old.response, tuple(found.terms), found.intercept is not False)


def _parse(text: str) -> Any:
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x', not a {type(text).__name__}. "
            "It comes first, and the data second."
        )
    return _parse_text(text)


@lru_cache(maxsize=256)
def _parse_text(text: str) -> Any:
    if "^" in _QUOTED.sub("", text):
        raise FormulaError(
            f"{text!r} uses R's ^. Write (a + b) ** 2 for interactions, and I(x ** 2) for a square."
        )
    try:
        return parse_formula(_QUOTED.sub(lambda m: m[0] if m[1] is None else f"Q({m[1]!r})", text))
    except Exception as error:  # patsy lets the tokenizer's errors through as well as its own
        reason = error.message if isinstance(error, PatsyError) else error
        raise FormulaError(f"{text!r} is not a valid formula: {reason}") from None


class _Sum(NamedTuple):
    """Terms in order, and whether the intercept was added, removed, or not mentioned."""

    terms: dict[Term, None]
    intercept: bool | None = None


class _Reader:
    """Expands patsy's parse tree, counting the terms before it makes them."""

    def __init__(
        self, scope: Scope, dot: Callable[[], _Sum], known: Iterable[Expression] = ()
    ) -> None:
        self.scope, self.dot = scope, dot
        self.known = {expression: expression for expression in known}

    def read(self, node: Any) -> _Sum:
        pending = []
        while len(node.args) == 2:  # a loop, since a long sum nests too deep for recursion
            pending.append(node)
            node = node.args[0]
        found = self._operand(node)
        for operator in reversed(pending):
            found = self._apply(operator.type, found, operator.args[1])
        return found

    def _operand(self, node: Any) -> _Sum:
        if node.type in ("ZERO", "ONE"):
            return _Sum({}, node.type == "ONE")
        if node.args:
            return self._apply(node.type, _Sum({}), node.args[0])
        if node.token.extra == ".":
            return self.dot()
        if node.type == "NUMBER" and not node.token.extra.isalpha():  # "inf" may be a column
            raise FormulaError(
                f"The number {node.token.extra} is not a term. Wrap arithmetic in I(), and put "
                "a column named with a number in backticks."
            )
        expression = Expression.parse(node.token.extra, self.scope)
        return _Sum({Term([self.known.setdefault(expression, expression)]): None})

    def _apply(self, operator: str, left: _Sum, node: Any) -> _Sum:
        if operator == "**":
            return _power(left, node)
        right = self.read(node)
        if operator == "+":
            intercept = left.intercept if right.intercept is None else right.intercept
            return _Sum(_within_limit(left.terms | right.terms), intercept)
        if operator == "-":
            intercept = left.intercept if right.intercept is None else not right.intercept
            return _Sum({term: None for term in left.terms if term not in right.terms}, intercept)
        if operator == "~" or left.intercept or right.intercept:
            raise FormulaError(f"{operator!r} needs variables on both sides, and '~' comes once.")
        if operator == "/":
            return _Sum(left.terms | _products([Term(variables_of(left.terms))], right.terms))
        products = _products(left.terms, right.terms)
        return _Sum(products if operator == ":" else left.terms | right.terms | products)


def _power(base: _Sum, node: Any) -> _Sum:
    if node.type not in ("ONE", "NUMBER") or not node.token.extra.isdigit():
        raise FormulaError("** needs a positive whole number. For arithmetic, wrap it in I().")
    if len(base.terms) == 1 and node.type != "ONE":
        name, power = next(iter(base.terms)).name, node.token.extra
        raise FormulaError(
            f"In a formula, {name} ** {power} is just {name}. Write I({name} ** {power})."
        )
    terms = base.terms
    for _ in range(min(int(node.token.extra), len(base.terms)) - 1):
        terms = terms | _products(base.terms, terms)
    return _Sum(terms)


def _products(lefts: Iterable[Term], rights: Collection[Term]) -> dict[Term, None]:
    products: dict[Term, None] = {}
    for left in lefts:
        for right in rights:
            term = Term(left.variables + right.variables)
            if len(term.variables) > MAX_INTERACTION_ORDER:
                raise FormulaError(
                    f"The term {term.name!r} multiplies {len(term.variables)} variables; the limit "
                    f"is {MAX_INTERACTION_ORDER}. For all pairs, write (a + b + c) ** 2."
                )
            products[term] = None
        _within_limit(products)
    return products


def _within_limit(terms: dict[Term, None]) -> dict[Term, None]:
    if len(terms) > MAX_TERMS:
        raise FormulaError(
            f"The formula expands past the limit of {MAX_TERMS:,} terms, at "
            f"{next(reversed(terms)).name!r}. Use fewer or lower interactions."
        )
    return terms
