"""The multinomial distribution, and simultaneous intervals for its proportions."""

import heapq
from collections.abc import Hashable, Iterable, Mapping
from typing import Self

import numpy as np
import pandas as pd
from scipy import special, stats
from statsmodels.stats.proportion import multinomial_proportions_confint, proportion_confint

from catreg.arrays import Floats, Seed
from catreg.errors import DataError, check_choice
from catreg.tallies import (
    Tally,
    checked_numbers,
    frame_of_rows,
    is_table,
    matched,
    order_of,
    position,
    read_counts,
    read_numbers,
    tails,
    whole_number,
)

_LARGEST_SUPPORT = 50_000_000  # patterns times categories
_MOST_TRIALS_FOR_MASS = 10**9  # log factorials cancel, and leave five digits here


class Multinomial:
    """The distribution of the counts in `n` independent trials.

    Parameters
    ----------
    n : int
        The number of trials.
    p : list, dict, Series or DataFrame
        The probabilities of the categories, which add to one. Their labels are kept.

    Examples
    --------
    >>> trials = catreg.Multinomial(4, [0.5, 0.3, 0.2])
    >>> trials.mode().tolist(), round(trials.pmf([2, 1, 1]), 6), len(trials.support())
    ([2, 1, 1], 0.18, 15)
    """

    def __init__(self, n: int, p: Tally) -> None:
        self.n = whole_number(n, "n", least=0)
        p = read_numbers(p, "p")
        if abs(p.sum() - 1) > 1e-6:
            raise DataError(f"p adds to {p.sum():.7g}, not 1. Divide it by its sum.")
        self.p = p / p.sum()

    @classmethod
    def from_poisson(cls, means: Tally, total: int) -> Self:
        """The distribution of independent Poisson counts, given their total.

        Parameters
        ----------
        means : list, dict, Series or DataFrame
            The mean of each count.
        total : int

        Returns
        -------
        Multinomial
        """
        means = read_numbers(means, "means")
        if means.sum() == 0:
            raise DataError("means are all zero. At least one must be positive.")
        return cls(whole_number(total, "total", least=0), means / means.sum())

    def __repr__(self) -> str:
        return f"Multinomial(n={self.n}, p={self.p.to_dict()})"

    def pmf(self, counts: Tally, population: int | None = None) -> float | Floats:
        """The probability of a pattern of counts: zero unless they add to `n`.

        Parameters
        ----------
        counts : list, dict, Series or DataFrame
            One pattern, or a table with a pattern in each row. Labels are matched by name.
        population : int, optional
            Draw without replacement from this many items, divided as `p`.

        Returns
        -------
        float, or an array with a value for each row
        """
        return _plain(np.exp(self.logpmf(counts, population)))

    def logpmf(self, counts: Tally, population: int | None = None) -> float | Floats:
        """The logarithm of `pmf`, which does not underflow."""
        if self.n > _MOST_TRIALS_FOR_MASS:
            raise DataError(
                f"The mass is computed for up to {_MOST_TRIALS_FOR_MASS:,} trials, not {self.n:,}. "
                "Use the normal approximation, with mean() and cov()."
            )
        patterns = self._patterns(counts)
        if population is None:
            return _plain(stats.multinomial.logpmf(patterns, self.n, self.p.to_numpy()))
        size = whole_number(population, "population", least=self.n)
        items = read_counts(size * self.p, "population times p").to_numpy(dtype=np.int64)
        return _plain(stats.multivariate_hypergeom.logpmf(patterns.astype(int), items, self.n))

    def mean(self) -> pd.Series:
        """The expected count of each category."""
        return self.n * self.p

    def var(self) -> pd.Series:
        """The variance of each category's count."""
        return self.n * self.p * (1 - self.p)

    def cov(self) -> pd.DataFrame:
        """The covariance matrix of the counts."""
        matrix = self.n * (np.diag(self.p) - np.outer(self.p, self.p))
        return pd.DataFrame(matrix, self.p.index, self.p.index)

    def mode(self) -> pd.Series:
        """The most probable pattern. Of several, the one that favours earlier categories."""
        # A mode is never below n p - 1, and the log mass is concave in each count. So the
        # remaining trials can go, one at a time, wherever they multiply the mass the most.
        p = self.p.tolist()
        counts = [max(int(self.n * share) - 1, 0) for share in p]
        factors = [(-share / (count + 1), j) for j, (share, count) in enumerate(zip(p, counts))]
        heapq.heapify(factors)
        for _ in range(self.n - sum(counts)):
            j = factors[0][1]
            counts[j] += 1
            heapq.heapreplace(factors, (-p[j] / (counts[j] + 1), j))
        return pd.Series(counts, self.p.index)

    def support(self) -> pd.DataFrame:
        """Every pattern with a positive probability, one in each row.

        A table of more than 50 million numbers is refused.
        """
        *free, last = np.flatnonzero(self.p > 0)
        size = special.comb(self.n + len(free), len(free))
        if size * len(self.p) > _LARGEST_SUPPORT:
            raise DataError(
                f"The support has {size:.3g} patterns of {len(self.p)} counts, over the limit of "
                f"{_LARGEST_SUPPORT:,} numbers. Use sample(), or merge() some categories."
            )
        left, steps = np.array([self.n]), []
        for _ in free:  # each partial pattern branches into every count that it has left
            parent = np.repeat(np.arange(len(left)), left + 1)
            count = np.cumsum(left + 1)[parent] - 1 - np.arange(len(parent))
            left = left[parent] - count
            steps.append((parent, count))
        patterns = np.zeros((len(left), len(self.p)), dtype=np.int64, order="F")
        patterns[:, last], rows = left, np.arange(len(left))
        for column, (parent, count) in zip(reversed(free), reversed(steps)):
            patterns[:, column], rows = count[rows], parent[rows]
        return pd.DataFrame(patterns, columns=self.p.index, copy=False)

    def merge(
        self, groups: Mapping[Hashable, Iterable[Hashable]] | Iterable[Iterable[Hashable]]
    ) -> Self:
        """The distribution after some categories are counted together.

        Parameters
        ----------
        groups : dict or list of lists
            Each new label with the categories that it joins. Groups given as a list are
            labelled ``"a+b"``. A category in no group stays as it is.

        Returns
        -------
        Multinomial
        """
        labels: list[Hashable] = list(self.p.index)
        merged: dict[int, Hashable] = {}
        named = groups.items() if isinstance(groups, Mapping) else [(None, g) for g in groups]
        for name, group in named:
            if not pd.api.types.is_list_like(group):
                raise DataError(
                    f"A group must be a list of categories, such as [[{group!r}, ...]]."
                )
            members = list(group)
            for member in members:
                place = position(member, self.p.index)
                if place in merged:
                    raise DataError(f"Category {member!r} is listed twice. Put it in one group.")
                merged[place] = "+".join(map(str, members)) if name is None else name
        for place, label in enumerate(labels):
            if place not in merged and label in merged.values():
                raise DataError(f"{label!r} already names another category. Choose a new label.")
        index = pd.Index([merged.get(place, label) for place, label in enumerate(labels)])
        return type(self)(self.n, self.p.set_axis(index))

    def sample(self, n: int = 1, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` patterns, one in each row."""
        draws = np.random.default_rng(rng).multinomial(self.n, self.p, whole_number(n, "n"))
        return pd.DataFrame(draws, columns=self.p.index)

    def _patterns(self, counts: Tally) -> Floats:
        labels = self.p.index
        wide = isinstance(counts, pd.DataFrame) and set(counts.columns) == set(labels)
        if not (wide or is_table(counts)):
            return matched(counts, labels, "counts", kind="count", absent=0)
        table = frame_of_rows(counts)
        if wide or not table.columns.equals(pd.RangeIndex(len(labels))):
            table = table.iloc[:, order_of(table.columns, labels, "counts")]
        return checked_numbers(table, "counts", kind="count")


def simultaneous_intervals(
    counts: Tally, alpha: float = 0.05, method: str = "exact"
) -> pd.DataFrame:
    """Confidence intervals that cover all the proportions at once.

    Parameters
    ----------
    counts : list, dict, Series or DataFrame
    alpha : float
        The chance that any interval misses its proportion.
    method : {"exact", "goodman"}
        Both divide `alpha` among the categories. ``"exact"`` uses Clopper-Pearson limits, and
        keeps its coverage at any sample size. ``"goodman"`` uses score limits, which are shorter
        but cover too seldom when a count is under about 5.

    Returns
    -------
    pandas.DataFrame
        A row per category: ``estimate``, ``conf_low``, ``conf_high``.

    Examples
    --------
    >>> catreg.simultaneous_intervals({"yes": 56, "no": 72, "unsure": 22}).round(3)
            estimate  conf_low  conf_high
    yes        0.373     0.280      0.474
    no         0.480     0.381      0.580
    unsure     0.147     0.085      0.229
    """
    tails(alpha)
    check_choice("method", method, ["exact", "goodman"])
    observed = read_counts(counts)
    y, total = observed.to_numpy(), observed.sum()
    if total == 0 or len(y) < 2:
        raise DataError("counts must have two or more categories and a positive total.")
    if method == "goodman":
        low, high = multinomial_proportions_confint(y, alpha, "goodman").clip(0, 1).T
    else:
        low, high = proportion_confint(y, total, alpha / len(y), "beta")
    return pd.DataFrame({"estimate": observed / total, "conf_low": low, "conf_high": high})


def _plain(values: Floats) -> float | Floats:
    return values if np.ndim(values) else float(values)
