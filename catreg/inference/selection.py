"""Tests of terms, and the search for a model, all on fixed rows and respecting marginality."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from catreg.data.options import as_list
from catreg.display import NotedFrame
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.errors import ConvergenceError, DataError, FormulaError, check_choice, listing, warn
from catreg.formula.expression import Scope
from catreg.formula.terms import Formula, Term, revise_formula, variables_of
from catreg.inference.covariance import Covariance, covariance_of
from catreg.inference.nesting import describe_tests, nested_test, refit, test_kind, tests_frame
from catreg.inference.statistics import Statistics
from catreg.inference.wald import Test
from catreg.progress import progress


class _Member(NamedTuple):
    """A term of the location, or of the scale."""

    term: Term
    in_scale: bool = False

    @property
    def name(self) -> str:
        return "scale:" * self.in_scale + self.term.name

    def is_within(self, other: "_Member") -> bool:
        return self.in_scale == other.in_scale and self.term < other.term


def _members(problem: Problem) -> list[_Member]:
    return [
        *map(_Member, problem.formula.terms),
        *(_Member(t, True) for t in problem.model.scale_terms),
    ]


def _having(problem: Problem, members: Sequence[_Member]) -> Problem:
    model = replace(problem.model, scale_terms=tuple(m.term for m in members if m.in_scale))
    return Problem(
        model, problem.formula.with_terms(m.term for m in members if not m.in_scale), problem.sample
    )


def _without(problem: Problem, dropped: Sequence[_Member]) -> Problem:
    return _having(problem, [member for member in _members(problem) if member not in dropped])


def _with(problem: Problem, added: _Member) -> Problem:
    return _having(problem, [*_members(problem), added])


def _droppable(problem: Problem) -> list[_Member]:
    members = _members(problem)
    return [member for member in members if not any(map(member.is_within, members))]


def _addable(problem: Problem, scope: Iterable[Term]) -> list[_Member]:
    present = set(problem.formula.terms)

    def has_margins(term: Term) -> bool:
        margins = combinations(term.variables, len(term.variables) - 1)
        return all(Term(margin) in present for margin in margins if margin)

    return [_Member(term) for term in scope if term not in present and has_margins(term)]


def type_two_tests(covariance: Covariance) -> NotedFrame:
    """Test each term after all the others, except those that contain it."""
    estimate, tests = covariance.estimate, {}
    problem, members = estimate.problem, _members(estimate.problem)
    for member in progress(members, "Testing terms"):
        containing = [other for other in members if member.is_within(other)]
        large = refit(_without(problem, containing), estimate) if containing else estimate
        tests[member.name] = nested_test(
            _without(problem, [member, *containing]), large, covariance
        )
    note = f"Type II: each term after the others that do not contain it. {describe_tests(problem)}"
    return NotedFrame.of(tests_frame(tests), note)


def _aic(estimate: Estimate | Problem) -> float:
    if isinstance(estimate, Problem) or test_kind(estimate.problem) != "nonrobust":
        return np.nan
    return Statistics(estimate).criterion(2)


def _with_aic(frame: pd.DataFrame, aic: list[float], base: Estimate, what: str) -> NotedFrame:
    frame.insert(3, "aic", np.array(aic, float))
    current = (
        "AIC does not apply."
        if np.isnan(_aic(base))
        else f"The model's own AIC is {_aic(base):.2f}."
    )
    return NotedFrame.of(frame, f"{what} {describe_tests(base.problem)} {current}")


def deletions(covariance: Covariance) -> NotedFrame:
    estimate, tests, aic = covariance.estimate, {}, []
    for member in progress(_droppable(estimate.problem), "Dropping terms"):
        small: Problem | Estimate = _without(estimate.problem, [member])
        if isinstance(small, Problem) and test_kind(small) == "nonrobust":
            small = refit(small, estimate, height_only=True)
        tests[member.name] = nested_test(small, estimate, covariance)
        aic.append(_aic(small))
    return _with_aic(tests_frame(tests), aic, estimate, "Single deletions.")


def additions(estimate: Estimate, scope: str | Sequence[str]) -> NotedFrame:
    base, terms, remark = _widened(estimate, scope)
    candidates, tests, aic = _addable(base.problem, terms), {}, []
    if not candidates:
        raise FormulaError(
            f"Nothing in the scope {scope!r} can be added: each term is in the model already, or "
            "lacks its margins. Add the main effects of an interaction first."
        )
    for member in progress(candidates, "Adding terms"):
        try:
            large = refit(_with(base.problem, member), base)
            tests[member.name] = nested_test(base, large, covariance_of(large))
            aic.append(_aic(large))
        except (ConvergenceError, DataError) as error:
            tests[member.name] = Test.of_failed_fit(error)
            aic.append(np.nan)
    return _with_aic(tests_frame(tests), aic, base, f"Single additions.{remark}")


def _revised(problem: Problem, text: str) -> tuple[Formula, Problem | None]:
    """A formula read against the fit's own, and the fit's problem on a sample that serves it."""
    sample = problem.sample
    scope = Scope(sample.column_names, len(sample.frame) if sample.all_rows().is_held else None)
    formula = revise_formula(problem.formula, text, scope)
    wider = sample.including(variables_of(formula.terms), scope.borrowed)
    return formula, None if wider is sample else Problem(problem.model, problem.formula, wider)


def _widened(
    estimate: Estimate, scope: str | Sequence[str]
) -> tuple[Estimate, Sequence[Term], str]:
    """The estimate on the rows that are complete for a scope, and the scope's terms."""
    formula, problem = _revised(estimate.problem, " + ".join(as_list(scope)))
    if problem is None:
        return estimate, formula.terms, ""
    remark = ""
    if lost := problem.sample.n_dropped - estimate.problem.sample.n_dropped:
        remark = (
            f" The scope's variables are missing in {lost:,} of the fit's rows, so every model "
            "here, the first included, is fitted without those rows."
        )
        warn(UserWarning(remark.strip()))
    return refit(problem, estimate), formula.terms, remark


def updated(problem: Problem, text: str) -> Problem:
    formula, wider = _revised(problem, text)
    sample = (wider or problem).sample
    if lost := sample.n_dropped - problem.sample.n_dropped:
        new = [v.name for v in sample.variables if v not in problem.sample.variables]
        raise DataError(
            f"update() keeps the fit's rows, but {lost:,} of them are missing {listing(new)}. "
            "Make a new fit with the larger formula, and update that to the smaller."
        )
    return Problem(problem.model, formula, sample)


def stepwise(
    estimate: Estimate, scope: str | Sequence[str] | None, criterion: str, direction: str
) -> tuple[Estimate, pd.DataFrame]:
    """Make the best single change until none lowers the criterion; give the path as well."""
    check_choice("criterion", criterion := str(criterion).lower(), ("aic", "bic"))
    check_choice("direction", direction, ("both", "backward", "forward"))
    if (kind := test_kind(estimate.problem)) != "nonrobust":
        raise DataError(
            f"step() compares likelihoods by {criterion.upper()}, which does not hold for a {kind} "
            "fit. Choose terms with drop1() and add1(), which use the proper tests."
        )
    terms: Sequence[Term] = estimate.problem.formula.terms
    if scope is not None:
        estimate, wider, _ = _widened(estimate, scope)
        terms = list(dict.fromkeys([*terms, *wider]))
    penalty = 2 if criterion == "aic" else np.log(Statistics(estimate).nobs)
    path = [("", Statistics(estimate).criterion(penalty))]
    while True:
        problem, best = estimate.problem, (path[-1][1] - 1e-7, "", estimate)
        moves = [("-", member) for member in _droppable(problem) if direction != "forward"]
        moves += [("+", member) for member in _addable(problem, terms) if direction != "backward"]
        for sign, member in progress(moves, f"Step {len(path)}"):
            changed = _without(problem, [member]) if sign == "-" else _with(problem, member)
            candidate = refit(changed, estimate)
            if (score := Statistics(candidate).criterion(penalty)) < best[0]:
                best = (score, f"{sign} {member.name}", candidate)
        if best[2] is estimate:
            return estimate, pd.DataFrame(path, columns=["change", criterion])
        path.append((best[1], best[0]))
        estimate = best[2]
