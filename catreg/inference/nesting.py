"""Whether one model lies within another on the same people, and the proper test between them."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg

from catreg.arrays import Floats
from catreg.data.new_rows import read_new_rows
from catreg.data.rows import Blocks, HeldBlocks, Rows, Sums
from catreg.data.sample import Sample
from catreg.display import count
from catreg.engine.curvature import Covariance as Multinomial
from catreg.engine.curvature import Diagonal
from catreg.engine.design import Role
from catreg.engine.estimate import Estimate
from catreg.engine.families import Softmax
from catreg.engine.problem import Problem
from catreg.engine.solve import solve
from catreg.errors import DataError, listing
from catreg.inference.covariance import Covariance, covariance_of
from catreg.inference.profile import Constrained
from catreg.inference.wald import Test, all_zero_test, joint_test
from catreg.linalg import Cholesky, dense, generic_vector, sandwich

_BLOCK_ROWS = 8192
_DESCRIPTIONS = {
    "nonrobust": "Likelihood-ratio tests, referred to chi-squared.",
    "firth": "Penalised likelihood-ratio tests, referred to chi-squared.",
    "quasi": "F tests of the change in deviance, scaled by the dispersion.",
    "HC0": "Wald chi-squared tests with the robust (HC0) covariance, not likelihood-ratio tests.",
    "cluster": "Wald chi-squared tests with the clustered covariance, not likelihood-ratio tests.",
    "survey": "Wald F tests on the survey design's df, not likelihood-ratio tests.",
}


def test_kind(problem: Problem) -> str:
    options = problem.sample.options
    return "firth" if options.firth else options.covariance


def describe_tests(problem: Problem) -> str:
    if test_kind(problem) == "firth" and not problem.family.canonical:
        return "Wald chi-squared tests, since Firth's method has no likelihood with this link."
    return _DESCRIPTIONS[test_kind(problem)]


def tests_frame(tests: dict[str, Test]) -> pd.DataFrame:
    """A row for each test, with a column of notes if any test has one."""
    rows = [(test.df, test.statistic, test.p_value) for test in tests.values()]
    frame = pd.DataFrame(rows, pd.Index(list(tests), name="term"), ["df", "statistic", "p_value"])
    notes = [test.note for test in tests.values()]
    return frame.assign(note=notes) if any(notes) else frame


def refit(problem: Problem, near: Estimate, height_only: bool = False) -> Estimate:
    """Fit, starting where a related estimate points."""
    if near.maximum.limit is not None or problem.model.name != near.problem.model.name:
        return solve(problem)
    number = {coefficient.label: i for i, coefficient in enumerate(near.problem.coefficients)}
    shared = {(c.column, c.role): i for i, c in enumerate(near.problem.coefficients)}
    source = np.array(
        [
            number.get(c.label, shared.get((c.column, Role.SHARED), -1))
            for c in problem.coefficients
        ],
        int,
    )
    values = np.nan_to_num(near.coefficients)
    dropped = np.setdiff1d(np.flatnonzero(near.finite), source)
    if len(dropped) > 500:
        return solve(problem)
    if len(dropped):  # the others move as their covariance with the dropped ones suggests
        root = near.problem.to_user @ near.maximum.factor.inverse_root()
        values = values - root @ np.linalg.lstsq(dense(root[dropped]), values[dropped])[0]
    return solve(problem, problem.to_working(np.append(values, 0)[source]), height_only)


def nested_test(small: Problem | Estimate, large: Estimate, reference: Covariance) -> Test:
    """Test a model against a larger one, as the fit's covariance demands.

    `reference` is the covariance of the fullest model in hand, whose dispersion serves for all.
    """
    problem, kind = small if isinstance(small, Problem) else small.problem, test_kind(large.problem)
    if kind in ("nonrobust", "quasi"):
        small = refit(small, large, height_only=True) if isinstance(small, Problem) else small
        df = large.n_parameters - small.n_parameters
        statistic = max(2 * (large.value - small.value), 0) if df else 0.0
        return Test.of_chi_squared(df, statistic / reference.dispersion, reference.df)
    if kind == "firth" and large.problem.family.canonical:
        return _penalised_test(large, *embedding(problem, large.problem, whole=True))
    return _wald_test(problem, reference if large is reference.estimate else covariance_of(large))


def _wald_test(small: Problem, covariance: Covariance) -> Test:
    large = covariance.estimate.problem
    labels = {coefficient.label for coefficient in small.coefficients}
    dropped = [i for i, c in enumerate(large.coefficients) if c.label not in labels]
    only_drops = small.sample is large.sample and len(labels) + len(dropped) == len(
        large.coefficients
    )
    if only_drops and not covariance.estimate.aliased.any():
        return all_zero_test(covariance, dropped)
    through, directions = embedding(small, large, whole=True)
    constraints = linalg.null_space(directions.T).T if directions.size else np.eye(len(through))
    constraints[np.abs(constraints) < 1e-10] = 0
    values, root, finite = covariance.of_functions(constraints)
    if not finite.all():
        return Test(len(values), np.nan, covariance.df, "an estimate is not finite")
    return joint_test(values - constraints @ through, root, covariance.df)


def _penalised_test(large: Estimate, through: Floats, directions: Floats) -> Test:
    """Both models take the larger one's penalty, without which their values do not compare."""
    if directions.shape[0] == directions.shape[1]:
        return Test(0, 0.0)
    if (limit := large.maximum.limit) is not None:
        through, directions = limit.project(through), linalg.orth(limit.project(directions), 1e-9)
    point, information = large.maximum.point[large.maximum.kept], large.maximum.information
    nearest = Cholesky(sandwich(directions, information)).solve(
        directions.T @ (information @ (point - through))
    )
    value, _ = Constrained(large, large.likelihood, directions).maximum(
        through + directions @ nearest
    )
    return Test(len(point) - directions.shape[1], max(2 * (large.maximum.value - value), 0))


def embedding(small: Problem, large: Problem, whole: bool = False) -> tuple[Floats, Floats]:
    """The smaller model as points ``through + directions @ u`` of the larger one.

    Raises `DataError` if it is not one of them. Unless `whole`, one direction stands for all.
    """
    size = len(small.live)
    mixtures = np.eye(size) if whole else generic_vector(size)[:, None]
    sources = dense(small.to_equations @ mixtures).T
    pairs = _pairs(small, large)
    totals, patches = pairs.sum(partial(_Pair.moments, sources=sources))
    to_raw = large.to_equations
    found = Cholesky(sandwich(to_raw, patches.matrix())).solve(to_raw.T @ totals)
    mixture = generic_vector(len(sources))
    image = to_raw @ (found @ np.append(1, mixture))
    if max(pairs.sum(partial(_Pair.misfit, source=mixture @ sources, image=image))) > 1e-6:
        raise DataError(
            f"The fits are not nested: {str(small.formula)!r} is not a special case of "
            f"{str(large.formula)!r}. Compare them by AIC, or test each against their union."
        )
    return found[:, 0], found[:, 1:]


class _Pair:
    """The same rows in two models, for projecting the smaller's slots on the larger's."""

    def __init__(
        self, small: Problem, large: Problem, rows: Rows, small_rows: Rows | None = None
    ) -> None:
        self.small, self.large = small.block(small_rows or rows), large.block(rows)
        self.relative = large.family.relative

    def _comparable(self, eta: Floats) -> Floats:
        missing = self.large.n_slots - len(eta)  # a scale that only the larger model has
        eta = np.pad(eta, ((0, missing), (0, 0)))
        return eta - eta.mean(axis=0) if self.relative else eta

    def _shift(self) -> Floats:
        """The smaller model's offset less the larger's."""
        small, large = (
            self._comparable(np.zeros((1, block.size)) if block.offset is None else block.offset)
            for block in (self.small, self.large)
        )
        return small - large

    def moments(self, sources: Floats) -> Sums:
        large, ones = self.large, np.ones((self.large.n_slots, self.large.size))
        targets = (self._comparable(self.small.times(source)) for source in sources)
        totals = [large.totals(self._shift()), *map(large.totals, targets)]
        curvature = (
            Multinomial(ones / len(ones), ones.sum(axis=0)) if self.relative else Diagonal(ones)
        )
        return Sums([np.column_stack(totals), large.information(curvature)])

    def misfit(self, source: Floats, image: Floats) -> list[float]:
        target = self._comparable(self.small.times(source)) + self._shift()
        return [float(np.abs(target - self._comparable(self.large.times(image))).max())]


def _pairs(small: Problem, large: Problem) -> Blocks[_Pair]:
    if small.sample is large.sample:
        rows = large.sample.patterns(dict.fromkeys([*large.variables, *small.variables]))
        return rows.split(_BLOCK_ROWS).map(partial(_Pair, small, large))
    both = (
        rows.split(_BLOCK_ROWS).items for rows in (large.sample.rows, rows_as_seen_by(small, large))
    )
    return HeldBlocks([_Pair(small, large, *rows) for rows in zip(*both)])


def rows_as_seen_by(problem: Problem, other: Problem) -> Rows:
    """The other problem's rows and counts, with this one's variables and offset."""
    mine, theirs = problem.sample, other.sample
    if _in_step(problem, theirs):
        return mine.rows
    if absent := [c for c in problem.input_columns if c not in theirs.column_names]:
        raise DataError(
            f"The fits cannot be lined up: one uses {listing(absent)}, which the other's data "
            "lack. Fit both to one frame."
        )
    try:
        rows = read_new_rows(mine, problem.variables, theirs.used_frame).rows
    except DataError:  # a level that only the other's people are at
        raise different_people(problem, other) from None
    if rows.size != theirs.rows.size:
        raise different_people(problem, other)
    return rows.with_counts(theirs.rows.counts)


def _in_step(problem: Problem, theirs: Sample) -> bool:
    """Whether the rows pair off in order. Equal counts do not show it, in data sorted by level."""

    def is_shuffled(column: Hashable) -> bool:
        one, other = (
            pd.util.hash_pandas_object(sample.used_frame[column], index=False).to_numpy()
            for sample in (problem.sample, theirs)
        )
        return not np.array_equal(one, other) and one.sum() == other.sum()

    shared = (column for column in problem.input_columns if column in theirs.column_names)
    return problem.sample.is_row_for_row(theirs) and not any(map(is_shuffled, shared))


def _describe_people(sample: Sample) -> str:
    return (
        f"{count(sample.n_units)} observations of {sample.response.name!r} "
        f"({sample.n_dropped:,} rows dropped for missing values)"
    )


def different_people(first: Problem, second: Problem) -> DataError:
    return DataError(
        f"The fits are not on the same people: one has {_describe_people(first.sample)}, and the "
        f"other {_describe_people(second.sample)}. Fit both to the same complete rows, or make "
        "the smaller with update()."
    )


def check_comparable(small: Estimate, large: Estimate) -> None:
    """Refuse two fits unless the first is a special case of the second, on the same people."""
    first, second = small.problem, large.problem
    if first.sample is not second.sample:
        _check_same_people(small, second)
    options = [p.sample.options for p in (first, second)]
    if len({(o.firth, o.covariance, o.cluster, o.survey) for o in options}) > 1:
        raise DataError(
            "The fits differ in firth=, cov_type=, cluster= or survey=. Use the same for all."
        )
    softmaxes = all(isinstance(p.family, Softmax) for p in (first, second))
    kinds = {(p.model.name, p.model.link, p.model.reverse) for p in (first, second)}
    if (len(kinds) > 1 and not softmaxes) or first.family.n_slots > second.family.n_slots:
        raise DataError(
            f"The fits are not nested: a {first.model.name} model with the {first.model.link} link "
            f"is not a special case of this {second.model.name} model with the "
            f"{second.model.link} link. Compare them by AIC."
        )
    embedding(first, second)


def _check_same_people(small: Estimate, large: Problem) -> None:
    """The smaller fit must have the likelihood on the larger's data that it has on its own."""
    mine, theirs = (p.sample.held("a comparison of separate fits") for p in (small.problem, large))
    unlabelled = mine.response.scale in ("count", "binary")  # wide columns name their own levels
    same = (
        mine.rows.counts.n_levels == theirs.rows.counts.n_levels
        and (unlabelled or mine.response.levels == theirs.response.levels)
        and np.allclose(
            mine.weighted_rows.counts.totals(), theirs.weighted_rows.counts.totals(), 1e-12
        )
    )
    if same and not _in_step(small.problem, theirs):
        rows = rows_as_seen_by(small.problem, large)
        rows = rows if theirs.weights is None else rows.weighted(theirs.weights)
        same = bool(np.isclose(kernel(small, rows), kernel(small, mine.weighted_rows), rtol=1e-10))
    if not same:
        raise different_people(small.problem, large)


def kernel(estimate: Estimate, rows: Rows) -> float:
    """The log-likelihood of some rows, without the terms that no model changes."""
    counts, logs = rows.counts.table(), estimate.log_means(rows)
    expected = np.exp(logs).sum() if rows.are_events else 0
    return float(counts[counts > 0] @ logs[counts > 0] - expected)
