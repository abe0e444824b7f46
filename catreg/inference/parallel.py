"""May the slopes be shared? Likelihood-ratio tests, and Brant's Wald tests."""

from dataclasses import replace
from functools import partial

import numpy as np

from catreg.data.rows import Sums
from catreg.display import NotedFrame
from catreg.engine.block import Block
from catreg.engine.cumulative import Dichotomies
from catreg.engine.estimate import Estimate
from catreg.engine.likelihood import Predictor
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import ConvergenceError, DataError, FormulaError, check_choice
from catreg.formula.terms import Term
from catreg.inference.covariance import Covariance, covariance_of, sandwiched
from catreg.inference.nesting import describe_tests, nested_test, refit, tests_frame
from catreg.inference.wald import Test, user_test
from catreg.linalg import Entries, assemble
from catreg.progress import progress


def parallel_tests(covariance: Covariance, method: str) -> NotedFrame:
    check_choice("method", method, ("lr", "brant"))
    problem = covariance.estimate.problem
    problem.sample.all_rows()  # refuses after remove_data()
    shared = [term for term in problem.formula.terms if not problem.model.is_separate(term)]
    if not shared or problem.family.n_equations < 2:
        raise DataError(
            "There are no shared slopes to test. parallel_test() needs an ordinal model of three "
            "levels or more, with a term that is not in separate_slopes."
        )
    freed = {term.name: [term] for term in shared} | {"overall": shared}
    if method == "brant":
        by_cut = dichotomies(covariance)
        tests = {name: _brant(by_cut, terms, shared) for name, terms in freed.items()}
        how = "Brant's Wald tests, on a binary fit at each cut; see slopes_by_cut()."
    else:
        tests = {
            name: _freeing(covariance, freed[name]) for name in progress(freed, "Freeing slopes")
        }
        how = describe_tests(problem)
    if any(a < b for a in shared for b in shared):
        how += " A term is tested with its margins' slopes free, and its interactions' shared."
    return NotedFrame.of(
        tests_frame(tests), f"A small p-value speaks against a shared slope. {how}"
    )


def _freeing(covariance: Covariance, terms: list[Term]) -> Test:
    """Test separate slopes for some terms, once their margins have them.

    With the margins shared, the test would depend on reference levels and on where zero lies.
    """
    estimate = covariance.estimate
    problem = estimate.problem
    margins = [t for t in problem.formula.terms if t not in terms and any(t < u for u in terms)]

    def with_separate(freed: list[Term]) -> Problem:
        already = filter(problem.model.is_separate, problem.formula.terms)
        model = replace(problem.model, separate=frozenset([*already, *freed]))
        return Problem(model, problem.formula, problem.sample)

    try:
        large = refit(with_separate(margins + terms), estimate)
        small = refit(with_separate(margins), estimate) if margins else estimate
        return nested_test(small, large, covariance_of(large))
    except (ConvergenceError, DataError, FormulaError) as error:
        return Test.of_failed_fit(error)


def dichotomies(covariance: Covariance) -> Covariance:
    """The binary fits at the cuts of a proportional-odds fit, with their joint covariance."""
    problem = covariance.estimate.problem
    if not problem.model.is_cumulative or problem.model.scale_terms:
        raise DataError(
            "Binary fits at the cuts check proportional_odds without scale=. For this model use "
            "parallel_test(method='lr'), or fit it with separate_slopes=True."
        )
    model = replace(problem.model, name="dichotomies", separate=True)
    estimate = solve(Problem(model, problem.formula, problem.sample))
    if problem.sample.options.covariance not in ("nonrobust", "quasi"):
        return replace(covariance_of(estimate), df=covariance.df)
    likelihood = estimate.likelihood
    predictor = likelihood.predictor(estimate.maximum.point[estimate.maximum.kept])
    (patches,) = likelihood.blocks.sum(partial(_score_covariance, predictor))
    meat = patches.matrix() * covariance.dispersion
    return sandwiched(estimate, meat, covariance.description, covariance.df)


def _score_covariance(predictor: Predictor, block: Block) -> Sums:
    assert isinstance(predictor.family, Dichotomies)
    return Sums(
        [block.information(predictor.family.score_covariance(predictor(block), block.counts))]
    )


def _brant(by_cut: Covariance, terms: list[Term], shared: list[Term]) -> Test:
    """Test equal slopes for some terms, given equal ones for the terms that contain them."""
    containing = [t for t in shared if t not in terms and any(u < t for u in terms)]
    whole = _equal_slopes(by_cut, terms + containing)
    if whole.note or not containing:
        return whole
    given = _equal_slopes(by_cut, containing)
    return Test.of_chi_squared(
        whole.df - given.df, max(whole.chi_squared - given.chi_squared, 0), by_cut.df
    )


def _equal_slopes(by_cut: Covariance, terms: list[Term]) -> Test:
    """Test that each cut's slopes equal the first cut's."""
    estimate: Estimate = by_cut.estimate
    numbers = estimate.problem.numbers
    tested = [
        estimate.problem.coefficients[n].term in terms and not estimate.aliased[n]
        for n in numbers[0]
    ]
    later = numbers[1:, tested]
    first, each = np.broadcast_to(numbers[0, tested], later.shape), np.arange(later.size)
    parts = [Entries.ones(each, later.ravel()), Entries(each, first.ravel(), -np.ones(later.size))]
    return user_test(by_cut, assemble(parts, (later.size, len(estimate.aliased))))
