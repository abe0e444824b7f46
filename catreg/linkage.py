"""Genetic linkage from multinomial counts: affected sib pairs, and the four-class posterior."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from catreg.arrays import Floats, Seed
from catreg.errors import DataError, listing
from catreg.tallies import Tally, matched, read_counts, tails, whole_number

_LARGEST_FIRST_COUNT = 10**9


@dataclass(frozen=True)
class SibPairLinkage:
    """The evidence for linkage in affected sib pairs. Made by `sib_pair_linkage`.

    Attributes
    ----------
    n_pairs : int
    n_shared : int
        B = 2 n2 + n1, the sufficient statistic.
    sharing : float
        B / 2N, which is 1/2 on average without linkage.
    recombination : float
        The maximum-likelihood recombination fraction, within [0, 1/2].
    lod : float
        The base-10 logarithm of the likelihood ratio against no linkage.
    p_value : float
        One-sided, from an equal mixture of zero and chi-squared on 1 df. It is 1 if `lod` is 0.
    exact_p_value : float
        The binomial probability of sharing B or more copies without linkage.
    """

    n_pairs: int
    n_shared: int
    sharing: float
    recombination: float
    lod: float
    p_value: float
    exact_p_value: float

    def __str__(self) -> str:
        return (
            f"{self.n_pairs:,} affected sib pairs share {self.n_shared:,} of "
            f"{2 * self.n_pairs:,} copies ({self.sharing:.4g})\n"
            f"Recombination fraction {self.recombination:.5g}, LOD {self.lod:.4g}\n"
            f"One-sided p = {self.p_value:.3g} (boundary mixture), {self.exact_p_value:.3g} (exact)"
        )


def sib_pair_linkage(counts: Tally) -> SibPairLinkage:
    """Test a marker for linkage with a fully penetrant recessive trait.

    Parameters
    ----------
    counts : list, dict, Series or DataFrame
        The numbers of affected pairs, from independent families, that share 0, 1 and 2 copies
        by descent. Labels such as ``0`` or ``"IBD2"`` are matched by their digit.

    Returns
    -------
    SibPairLinkage

    Examples
    --------
    >>> print(catreg.sib_pair_linkage([10, 40, 50]))
    100 affected sib pairs share 140 of 200 copies (0.7)
    Recombination fraction 0.18377, LOD 7.147
    One-sided p = 4.82e-09 (boundary mixture), 7.54e-09 (exact)
    """
    n0, n1, n2 = _by_copies_shared(counts)
    pairs, shared = n0 + n1 + n2, 2 * n2 + n1
    if pairs == 0:
        raise DataError("counts are all zero. At least one sib pair is needed.")
    unshared = min(1 - shared / (2 * pairs), 0.5)  # s = 2 t (1 - t)
    log_ratio = special.xlogy([2 * pairs - shared, shared], [2 * unshared, 2 - 2 * unshared]).sum()
    return SibPairLinkage(
        n_pairs=pairs,
        n_shared=shared,
        sharing=shared / (2 * pairs),
        recombination=unshared / (1 + math.sqrt(1 - 2 * unshared)),
        lod=float(log_ratio) / math.log(10),
        p_value=float(stats.chi2.sf(2 * log_ratio, 1)) / 2 if shared > pairs else 1.0,
        exact_p_value=float(stats.binom.sf(shared - 1, 2 * pairs, 0.5)),
    )


def _by_copies_shared(counts: Tally) -> list[int]:
    """Put the counts in order by their labels, since value_counts() sorts them by size."""
    observed = read_counts(counts)
    if not isinstance(counts, dict | pd.Series | pd.DataFrame) and len(observed) != 3:
        raise DataError(f"counts has {len(observed)} numbers. Give three: [n0, n1, n2].")
    found = [re.fullmatch(r"\D*([012])(\.0)?\D*", str(label)) for label in observed.index]
    by_copies = {int(match[1]): int(count) for match, count in zip(found, observed) if match}
    if len(by_copies) < len(observed):
        raise DataError(
            f"The labels of counts ({listing(observed.index)}) do not say how many copies are "
            "shared. Label them 0, 1 and 2, or give a list [n0, n1, n2]."
        )
    return [by_copies.get(copies, 0) for copies in range(3)]


class LinkagePosterior:
    """The posterior of t in the four-class linkage model. Made by `linkage_posterior`.

    Given Z, the part of the first count that belongs to t / 4, the posterior is a Beta. So it
    is a finite mixture of Betas, and every summary here is exact.

    Attributes
    ----------
    mle : float
        The maximum-likelihood estimate of t.
    """

    def __init__(self, counts: Floats, prior: Floats) -> None:
        y1, y2, y3, y4 = counts.tolist()
        self._y1, self._a, self._b = int(y1), y4 + float(prior[0]), y2 + y3 + float(prior[1])
        self.mle = _peak(y1, y4, y2 + y3)
        # Z has a standard deviation under 1.2 sqrt(y1), so terms beyond this window vanish.
        t = _peak(y1, self._a, self._b)
        centre, reach = int(y1 * t / (2 + t)), int(15 * math.sqrt(y1)) + 100
        z = np.arange(max(centre - reach, 0), min(centre + reach, self._y1) + 1)
        shapes = self._a + z
        next_over_this = (y1 - z) / (2 * z + 2) * shapes / (shapes + self._b)
        weights = special.softmax(np.append(0, np.log(next_over_this[:-1]).cumsum()))
        self._shapes, self._weights = shapes[weights > 1e-30], weights[weights > 1e-30]

    def __repr__(self) -> str:
        low, high = self.interval()
        return (
            f"Linkage posterior: mean {self.mean():.6f}, sd {self.std():.6f}, "
            f"95% interval {low:.6f} to {high:.6f}"
        )

    def mean(self) -> float:
        """The posterior mean."""
        return float(self._weights @ stats.beta.mean(self._shapes, self._b))

    def std(self) -> float:
        """The posterior standard deviation."""
        means, variances = stats.beta.stats(self._shapes, self._b)
        return math.sqrt(self._weights @ (variances + (means - self.mean()) ** 2))

    def pdf(self, t: float | Floats) -> float | Floats:
        """The posterior density at `t`."""
        return stats.beta.pdf(np.expand_dims(t, -1), self._shapes, self._b) @ self._weights

    def cdf(self, t: float | Floats) -> float | Floats:
        """The posterior probability of `t` or less."""
        return stats.beta.cdf(np.expand_dims(t, -1), self._shapes, self._b) @ self._weights

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """The equal-tailed interval that holds all but `alpha` of the posterior."""
        low, high = (
            optimize.brentq(lambda t, q: self.cdf(t) - q, 0, 1, (q,), xtol=1e-300, maxiter=2000)
            for q in tails(alpha)
        )
        return low, high

    def sample(self, n: int, *, rng: Seed = None) -> Floats:
        """Draw `n` independent values of t from the exact posterior."""
        generator = np.random.default_rng(rng)
        shapes = generator.choice(self._shapes, whole_number(n, "n"), p=self._weights)
        return generator.beta(shapes, self._b)

    def gibbs(self, n: int, *, start: float | None = None, rng: Seed = None) -> Floats:
        """Run the data-augmentation sampler, which draws Z given t and then t given Z.

        Parameters
        ----------
        n : int
            The length of the chain.
        start : float, optional
            The value of t before the first step. The default, an exact draw, needs no burn-in.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        numpy.ndarray
            Successive values of t, which are correlated.
        """
        generator = np.random.default_rng(rng)
        t = self.sample(1, rng=generator)[0] if start is None else start
        if not 0 <= t <= 1:
            raise DataError(f"start={start!r} must lie between 0 and 1.")
        chain = np.empty(whole_number(n, "n"))
        for step in range(len(chain)):
            z = generator.binomial(self._y1, t / (2 + t))
            chain[step] = t = generator.beta(self._a + z, self._b)
        return chain


def linkage_posterior(counts: Tally, prior: Tally = (1, 1)) -> LinkagePosterior:
    """The posterior of t from counts with probabilities (2 + t, 1 - t, 1 - t, t) / 4.

    Parameters
    ----------
    counts : list, dict, Series or DataFrame
        Four counts, in that order. The first may be at most a billion.
    prior : pair of float
        The shapes of a Beta prior. The default is uniform.

    Returns
    -------
    LinkagePosterior

    Examples
    --------
    >>> posterior = catreg.linkage_posterior([125, 18, 20, 34])
    >>> round(posterior.mean(), 6), round(posterior.std(), 6), round(posterior.mle, 6)
    (0.622806, 0.05094, 0.626821)
    """
    observed = read_counts(counts).to_numpy()
    if len(observed) != 4 or not observed.any():
        raise DataError(
            f"counts is {listing(observed.astype(int))}. Give four, [y1, y2, y3, y4], not all zero."
        )
    if observed[0] > _LARGEST_FIRST_COUNT:
        raise DataError(f"The first count is over the limit of {_LARGEST_FIRST_COUNT:,}.")
    shapes = matched(prior, pd.Index(["a", "b"]), "prior")
    if not shapes.all():
        raise DataError(f"prior={prior!r} is not a Beta prior. Both shapes must be positive.")
    return LinkagePosterior(observed, shapes)


def _peak(first: float, up: float, down: float) -> float:
    """The t in [0, 1] that maximises (2 + t)^first t^up (1 - t)^down: the root of a quadratic."""
    total, slope = first + up + down, first - 2 * down - up
    root = math.sqrt(slope**2 + 8 * total * up)
    return (slope + root) / (2 * total) if slope >= 0 else 4 * up / (root - slope)
