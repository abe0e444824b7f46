"""The exact Dirichlet posterior of proportions, for one sample or a stratified one."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import integrate, optimize, special, stats

from catreg.arrays import Floats, Seed
from catreg.errors import DataError, check_choice, listing
from catreg.tallies import (
    Tally,
    for_each,
    matched,
    position,
    read_counts,
    read_table,
    tails,
    whole_number,
)

_PRIORS = {"uniform": 1.0, "jeffreys": 0.5, "improper": 0.0}
_LIMITS = ["conf_low", "conf_high"]


@dataclass(frozen=True, eq=False, repr=False)
class DirichletPosterior:
    """A Dirichlet distribution over labelled proportions. Made by `dirichlet_posterior`.

    Attributes
    ----------
    alpha : pandas.Series
        The counts plus the prior.
    """

    alpha: pd.Series

    def __repr__(self) -> str:
        return f"Dirichlet posterior, with 95% intervals\n{self.summary()}"

    def mean(self) -> pd.Series:
        """The posterior mean of each proportion."""
        return self.alpha / self.alpha.sum()

    def std(self) -> pd.Series:
        """The posterior standard deviation of each proportion."""
        return np.sqrt(self.mean() * (1 - self.mean()) / (self.alpha.sum() + 1))

    def cov(self) -> pd.DataFrame:
        """The posterior covariance matrix of the proportions."""
        return pd.DataFrame(stats.dirichlet.cov(self.alpha), self.alpha.index, self.alpha.index)

    def interval(self, alpha: float = 0.05) -> pd.DataFrame:
        """Exact equal-tailed limits, ``conf_low`` and ``conf_high``, for each proportion."""
        own = self.alpha.to_numpy()[:, None]
        limits = stats.beta.ppf(tails(alpha), own, own.sum() - own)
        return pd.DataFrame(limits, self.alpha.index, _LIMITS)

    def summary(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row per category: ``alpha``, ``mean``, ``std``, ``conf_low``, ``conf_high``."""
        moments = pd.DataFrame({"alpha": self.alpha, "mean": self.mean(), "std": self.std()})
        return pd.concat([moments, self.interval(alpha)], axis=1)

    def probability_greater(self, a: Hashable, b: Hashable) -> float:
        """The exact probability that the proportion of category `a` exceeds that of `b`."""
        return float(stats.beta.sf(0.5, *self._pair(a, b)))

    def difference(self, a: Hashable, b: Hashable, alpha: float = 0.05) -> pd.Series:
        """The proportion of `a` less that of `b`, summarised without simulation.

        Returns
        -------
        pandas.Series
            ``mean``, ``std``, ``conf_low`` and ``conf_high``.
        """
        first, second = self._pair(a, b)
        total, rest = self.alpha.sum(), self.alpha.drop([a, b]).sum()
        mean = (first - second) / total
        std = np.sqrt(((first + second) / total - mean**2) / (total + 1))
        tail = tails(alpha)[0]
        low = _difference_quantile(tail, first, second, rest, std)
        high = -_difference_quantile(tail, second, first, rest, std)
        return pd.Series([mean, std, low, high], ["mean", "std", *_LIMITS], name=f"{a} - {b}")

    def update(self, counts: Tally) -> "DirichletPosterior":
        """The posterior after more counts. A labelled category that is left out counts zero."""
        more = matched(counts, self.alpha.index, "counts", kind="count", absent=0)
        return DirichletPosterior(self.alpha + more)

    def sample(self, n: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` independent sets of proportions, with a column per category."""
        draws = np.random.default_rng(rng).dirichlet(self.alpha, whole_number(n, "n"))
        return pd.DataFrame(draws, columns=self.alpha.index)

    def _pair(self, a: Hashable, b: Hashable) -> tuple[float, float]:
        first, second = position(a, self.alpha.index), position(b, self.alpha.index)
        if first == second:
            raise DataError(f"Category {a!r} is given twice. Name two different categories.")
        return self.alpha.iloc[first], self.alpha.iloc[second]


def _difference_quantile(q: float, first: float, second: float, rest: float, std: float) -> float:
    """The difference is S (2 B - 1), with S the pair's sum and B an independent Beta."""
    if rest == 0:
        return 2 * stats.beta.ppf(q, first, second) - 1
    pair = first + second

    def excess(d: float) -> float:
        def given_sum(u: float) -> float:
            size = max(special.betaincinv(pair, rest, u), abs(d), 1e-300)
            return special.betainc(first, second, (1 + d / size) / 2)

        below = special.betainc(pair, rest, abs(d))  # a smaller sum cannot reach d
        # The integrand can fall steeply anywhere near the ends, so these are looked at closely.
        near = (1 - below) * np.logspace(-9, -1, 5)
        points = [*(below + near), *(1 - near)]
        area = integrate.quad(given_sum, below, 1, points=points, limit=200, full_output=1)[0]
        return area + below * (d > 0) - q

    mean, reach = (first - second) / (pair + rest), std / np.sqrt(q)  # Chebyshev's bound
    return optimize.brentq(excess, max(mean - reach, -1), min(mean + reach, 1), xtol=1e-10 * std)


def dirichlet_posterior(counts: Tally, prior: Tally = "uniform") -> DirichletPosterior:
    """The posterior of the proportions behind some multinomial counts.

    Parameters
    ----------
    counts : list, dict, Series or DataFrame
        A count for each category. A frame has a column of labels and a column of counts.
    prior : {"uniform", "jeffreys", "improper"}, float, list, dict or Series
        The Dirichlet prior: 1, 1/2 or 0 for every category, any other number, or a number for
        each. A category needs a positive count or a positive prior.

    Returns
    -------
    DirichletPosterior

    Examples
    --------
    >>> posterior = catreg.dirichlet_posterior(catreg.datasets.load("poll"))
    >>> posterior.alpha.tolist()
    [728.0, 584.0, 138.0]
    >>> round(posterior.probability_greater("Bush", "Dukakis"), 6)
    0.999966
    """
    observed = read_counts(counts)
    if len(observed) < 2:
        raise DataError(
            f"counts has only the category {listing(observed.index)}. "
            "List the others too, with counts of zero."
        )
    alpha = observed + _prior_counts(prior, observed.index)
    _refuse_improper(list(alpha.index[alpha == 0]))
    return DirichletPosterior(alpha)


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedPosterior:
    """The population's proportions, from a posterior per stratum. Made by `stratified_posterior`.

    Attributes
    ----------
    alpha : pandas.DataFrame
        The Dirichlet parameters, strata by categories.
    shares : pandas.Series
        Each stratum's share of the population.
    """

    alpha: pd.DataFrame
    shares: pd.Series

    def __repr__(self) -> str:
        table = pd.DataFrame({"mean": self.mean(), "std": self.std()})
        return f"Posterior of the population's proportions, from {len(self.alpha)} strata\n{table}"

    def stratum(self, label: Hashable) -> DirichletPosterior:
        """The posterior within one stratum."""
        row = position(label, self.alpha.index.to_flat_index(), "stratum")
        return DirichletPosterior(self.alpha.iloc[row])

    def mean(self) -> pd.Series:
        """The exact posterior mean of each proportion in the population."""
        return (self.shares / self.alpha.sum(axis=1)) @ self.alpha

    def std(self) -> pd.Series:
        """The exact posterior standard deviation of each proportion in the population."""
        totals = self.alpha.sum(axis=1)
        means = self.alpha.div(totals, axis=0)
        return np.sqrt((self.shares**2 / (totals + 1)) @ (means * (1 - means)))

    def interval(self, alpha: float = 0.05, *, n: int = 20_000, rng: Seed = None) -> pd.DataFrame:
        """Equal-tailed limits, ``conf_low`` and ``conf_high``, from `n` draws."""
        probabilities = tails(alpha)
        return self.sample(n, rng=rng).quantile(probabilities).set_axis(_LIMITS).T

    def sample(self, n: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` independent sets of population proportions, with a column per category."""
        generator, n = np.random.default_rng(rng), whole_number(n, "n")
        strata = zip(self.shares, self.alpha.to_numpy())
        draws = sum(share * generator.dirichlet(alpha, n) for share, alpha in strata)
        return pd.DataFrame(draws, columns=self.alpha.columns)


def stratified_posterior(
    counts: Tally, shares: Tally, prior: Tally = "spread"
) -> StratifiedPosterior:
    """Combine independent Dirichlet posteriors, one per stratum, by population shares.

    Parameters
    ----------
    counts : DataFrame, dict of dicts or 2-d array
        A row per stratum and a column per category; or a long frame of stratum, category, count.
    shares : list, dict or Series
        Each stratum's share of the population, or its size.
    prior : "spread", or as for `dirichlet_posterior`
        The prior within each stratum. ``"spread"`` divides one uniform prior among the strata by
        their shares, so that its pull does not grow with their number.

    Returns
    -------
    StratifiedPosterior

    Examples
    --------
    >>> counts = {"town": {"yes": 59, "no": 39}, "country": {"yes": 19, "no": 79}}
    >>> posterior = catreg.stratified_posterior(counts, {"town": 0.75, "country": 0.25}, "uniform")
    >>> posterior.mean().round(6).to_dict()
    {'yes': 0.5, 'no': 0.5}
    """
    table = read_table(counts)
    sizes = matched(shares, table.index.to_flat_index(), "shares")
    if abs(sizes.sum() - 1) > 0.011 and sizes.max() < 1:  # shares rounded for print may miss 1
        raise DataError(
            f"shares add to {sizes.sum():.4g}, not 1. Give every stratum's share, or their sizes."
        )
    if not sizes.all():
        raise DataError(f"The share of {listing(table.index[sizes == 0])} is 0. Drop the stratum.")
    weights = pd.Series(sizes / sizes.sum(), table.index)
    if isinstance(prior, str) and prior == "spread":
        return StratifiedPosterior(table.add(weights, axis=0), weights)
    alpha = table + _prior_counts(prior, table.columns)
    _refuse_improper([(alpha.index[i], alpha.columns[j]) for i, j in np.argwhere(alpha == 0)])
    return StratifiedPosterior(alpha, weights)


def _prior_counts(prior: Tally, categories: pd.Index) -> Floats:
    if isinstance(prior, str):
        check_choice("prior", prior.lower(), _PRIORS)
        prior = _PRIORS[prior.lower()]
    return for_each(prior, categories, "prior")


def _refuse_improper(empty: list[Hashable]) -> None:
    if empty:
        raise DataError(
            f"The count and the prior of {listing(empty)} are both zero, so the posterior is "
            "improper. Use prior='jeffreys' or another positive prior."
        )
