"""Proportions shrunk towards a shared Dirichlet, whose mean and concentration are learnt."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from catreg.arrays import Floats, Ints, Seed
from catreg.bayes.concentration import draw_concentration, draw_concentration_and_mean
from catreg.bayes.sampler import LEAST_DRAWS, Draws
from catreg.errors import DataError, check_choice, listing
from catreg.tallies import (
    Tally,
    is_table,
    matched,
    position,
    read_counts,
    read_table,
    tails,
    whole_number,
)

_MOST_LEARNT_CATEGORIES = 1000
_BLOCK = 256  # groups or cells at a time, each with a value per draw


class HierarchicalPosterior:
    """The posterior of every group's proportions. Made by `hierarchical_posterior`.

    Attributes
    ----------
    counts : pandas.DataFrame
        Groups by categories. Counts without groups make one row, labelled 0.
    concentration : pandas.Series
        Draws of the shared Dirichlet's concentration: the number of people that it is worth.
    shared_mean : pandas.DataFrame
        The matching draws of its mean, with a column per category.
    diagnostics : pandas.DataFrame
        ``r_hat`` and ``ess``, the effective sample size, of each quantity drawn.
    """

    def __init__(self, counts: pd.DataFrame, draws: Draws, mean: Floats | None) -> None:
        self.counts, self.diagnostics = counts, draws.diagnostics
        self._y, self._strength = counts.to_numpy(), draws.values[:, 0]
        self._totals = self._y.sum(axis=1)
        self._means = draws.values[:, 1:] if mean is None else mean[None, :]  # one row if fixed
        self.concentration = pd.Series(self._strength, name="concentration")
        every = np.broadcast_to(self._means, (len(self._strength), counts.shape[1]))
        self.shared_mean = pd.DataFrame(every, columns=counts.columns, copy=False)

    def __repr__(self) -> str:
        low, median, high = self.concentration.quantile([0.025, 0.5, 0.975])
        return (
            f"Hierarchical posterior of a {len(self._y):,} by {self._y.shape[1]:,} table\n"
            f"Concentration: median {median:.4g}, 95% interval {low:.4g} to {high:.4g}"
        )

    def mean(self) -> pd.DataFrame:
        """The shrunken estimates: posterior means, groups by categories."""
        return pd.DataFrame(self._moments[0], self.counts.index, self.counts.columns)

    def std(self) -> pd.DataFrame:
        """Posterior standard deviations, with the uncertainty about the shared Dirichlet."""
        _, within, between, _ = self._moments
        return pd.DataFrame(np.sqrt(within + between), self.counts.index, self.counts.columns)

    def interval(self, alpha: float = 0.05, *, rng: Seed = None) -> pd.DataFrame:
        """Equal-tailed limits, ``conf_low`` and ``conf_high``, indexed by group and category.

        A cell's posterior is a mixture of Betas, and its limits come from draws. Where the
        Betas hardly differ, they come from the one Beta with the same mean and variance.
        """
        probabilities, generator = tails(alpha), np.random.default_rng(rng)
        rows, columns = np.indices(self._y.shape).reshape(2, -1)
        kinds = {"y": self._y.ravel(), "total": self._totals[rows], "mean": self._means[0, columns]}
        kind = pd.DataFrame(kinds).groupby(list(kinds)).ngroup().to_numpy()
        cells = np.unique(kind, return_index=True)[1]  # cells of one kind have the same limits
        mean, within, between, unsteadiness = self._moments.reshape(4, -1)[:, cells]
        plain = (between < 0.01 * within) & (unsteadiness < 0.1)
        mean = mean[plain, None]
        size = mean * (1 - mean) / (within + between)[plain, None] - 1
        limits = np.empty((len(cells), 2))
        limits[plain] = special.betaincinv(mean * size, (1 - mean) * size, probabilities)
        mixed = np.flatnonzero(~plain)
        ranks = np.rint(probabilities * (len(self._strength) - 1)).astype(int)
        for start in range(0, len(mixed), _BLOCK):
            block = mixed[start : start + _BLOCK]
            draws = self._draw_cells(rows[cells[block]], columns[cells[block]], generator)
            limits[block] = np.sort(draws)[:, ranks]
        index = pd.MultiIndex.from_product([self.counts.index.to_flat_index(), self.counts.columns])
        return pd.DataFrame(limits[kind], index, ["conf_low", "conf_high"])

    def sample(self, n: int, group: Hashable | None = None, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` sets of one group's proportions, with a column per category.

        Row i always uses draw i of the shared Dirichlet, so the rows of different groups are
        joint draws, and can be subtracted. Without `group` the draws are for a new group, or for
        the only one.
        """
        generator = np.random.default_rng(rng)
        if group is None:
            y = self._y[0] if len(self._y) == 1 else 0
        else:
            row = position(group, self.counts.index.to_flat_index(), "group")
            # Two groups drawn with the same seed must still be independent.
            y, generator = (
                self._y[row],
                np.random.default_rng([int(generator.integers(2**63)), row]),
            )
        chosen = np.arange(whole_number(n, "n"))
        shared = np.take(self._means, chosen, axis=0, mode="wrap")
        alpha = y + np.take(self._strength, chosen, mode="wrap")[:, None] * shared
        draws = special.softmax(_log_gamma_draws(alpha, generator), axis=1)
        return pd.DataFrame(draws, columns=self.counts.columns)

    @cached_property
    def _moments(self) -> Floats:
        """Each cell's mean; its variance within and between draws; and how much the first varies.

        Given a draw, a cell's mean is (y + a) / (total + concentration). Its powers are
        polynomials in y, whose coefficients are averaged once for each distinct total.
        """
        totals, group = np.unique(self._totals, return_inverse=True)
        blocks = np.array_split(totals, -(-len(totals) // _BLOCK))
        averages = np.concatenate([self._averages(block) for block in blocks], axis=1)
        r, ar, rr, arr, aarr, rq, arq, rrq, arrq, aarrq, unsteadiness = averages[:, group]
        y = self._y
        mean = y * r + ar
        within = (y * rq + arq) - (y * y * rrq + 2 * y * arrq + aarrq)
        between = y * y * rr + 2 * y * arr + aarr - mean**2
        return np.stack([mean, within.clip(0), between.clip(0), unsteadiness])

    def _averages(self, totals: Floats) -> Floats:
        """Averages over draws, named by their factors: a, r = 1 / size and q = 1 / (size + 1)."""
        size = totals[:, None] + self._strength
        r, q = 1 / size, 1 / (size + 1)

        def average(weights: Floats, power: int) -> Floats:
            weights = weights * self._strength**power / len(self._strength)
            if power == 0 or len(self._means) == 1:
                return weights.sum(axis=1, keepdims=True) * self._means[0] ** power
            return weights @ self._means**power

        terms = (r, 1), (r * r, 2), (r * q, 1), (r * r * q, 2)
        averages = [average(weights, power) for weights, top in terms for power in range(top + 1)]
        unsteadiness = (q.std(axis=1) / q.mean(axis=1))[:, None]
        return np.stack(np.broadcast_arrays(*averages, unsteadiness))

    def _draw_cells(self, rows: Ints, columns: Ints, rng: np.random.Generator) -> Floats:
        """A Beta is a ratio of sums of gammas, and cells with equal counts can share those."""

        def gammas(counts: Floats) -> Floats:
            distinct, which = np.unique(counts, return_inverse=True)
            return rng.standard_gamma(distinct[:, None], (len(distinct), len(self._strength)))[
                which
            ]

        distinct, which = np.unique(columns, return_inverse=True)
        means = self._means[:, distinct].T
        prior = rng.standard_gamma(self._strength).clip(1e-200)
        part = prior * rng.beta(self._strength * means, self._strength * (1 - means))
        own = gammas(self._y[rows, columns])
        others = gammas(self._totals[rows] - self._y[rows, columns])
        return (own + part[which]) / (own + others + prior)


def hierarchical_posterior(
    counts: Tally, mean: Tally = None, *, n: int = 4000, rng: Seed = None
) -> HierarchicalPosterior:
    """Shrink the proportions of many groups, or many categories, as far as the data suggest.

    Each group's proportions come from one Dirichlet. Its mean has a uniform prior, and
    sqrt(categories / concentration) has a standard half-Cauchy prior.

    Parameters
    ----------
    counts : DataFrame, dict of dicts or 2-d array; or one list, dict or Series
        A row per group and a column per category; a long frame of group, category and count;
        or the counts of a single group.
    mean : "uniform", list, dict or Series, optional
        Fixes the Dirichlet's mean, up to a factor. By default it is learnt, for up to 1,000
        categories. A single group cannot tell the mean, so there the default is uniform.
    n : int
        The number of draws of the shared Dirichlet, at least 1,000.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    HierarchicalPosterior

    Raises
    ------
    ConvergenceError
        If the draws fail their diagnostics.

    Examples
    --------
    >>> wards = {"A": [40, 60], "B": [45, 55], "C": [38, 62], "D": [52, 48], "E": [3, 0]}
    >>> posterior = catreg.hierarchical_posterior(wards, rng=1)
    >>> float(posterior.mean().loc["E", 0].round(1))
    0.5
    """
    n = whole_number(n, "n", LEAST_DRAWS)
    table = read_table(counts) if is_table(counts) else read_counts(counts).to_frame(0).T
    groups, categories = np.count_nonzero(table.sum(axis=1)), table.shape[1]
    if groups == 0 or categories < 2:
        raise DataError("counts must have two or more categories and a positive total.")
    fixed = _fixed_mean("uniform" if mean is None and groups == 1 else mean, table.columns)
    generator = np.random.default_rng(rng)
    if fixed is not None:
        draws = draw_concentration(table.to_numpy(), fixed, n, generator)
    elif categories <= _MOST_LEARNT_CATEGORIES:
        draws = draw_concentration_and_mean(table, n, generator)
    else:
        raise DataError(
            f"The mean can be learnt for {_MOST_LEARNT_CATEGORIES:,} categories, and counts has "
            f"{categories:,}. Merge rare categories, or fix the mean with mean=."
        )
    return HierarchicalPosterior(table, draws, fixed)


def _fixed_mean(mean: Tally, categories: pd.Index) -> Floats | None:
    if mean is None:
        return None
    if isinstance(mean, str):
        check_choice("mean", mean, ["uniform"])
        return np.full(len(categories), 1 / len(categories))
    weights = matched(mean, categories, "mean")
    if not weights.all():
        raise DataError(f"mean is 0 for {listing(categories[weights == 0])}. It must be positive.")
    return weights / weights.sum()


def _log_gamma_draws(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Logs of gamma draws, which would themselves underflow at a small shape."""
    return np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
