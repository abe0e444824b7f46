"""Link functions, as distributions whose two tails both stay exact."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from catreg.arrays import Floats

# Stands for an infinite linear predictor: every tail has vanished, yet products stay finite.
HUGE = 1e30
# exp() of this can be squared without overflow or subnormal numbers.
EXPONENT_LIMIT = 300.0
# exp() of this is finite, and dwarfs the square of the one above.
LARGEST_EXPONENT = 700.0


class Tails(NamedTuple):
    """With F the inverse link, S = 1 - F and f the density: log F, log S, f / F and f / S."""

    log_cdf: Floats
    log_sf: Floats
    lower: Floats
    upper: Floats

    def mirrored(self) -> "Tails":
        return Tails(self.log_sf, self.log_cdf, self.upper, self.lower)


@dataclass(frozen=True)
class Link:
    """A link: its tails, the slope f' / f of its log density, and the link function itself."""

    name: str
    tails: Callable[[Floats], Tails]
    slope: Callable[[Floats, Tails], Floats]
    quantile: Callable[[Floats], Floats]

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _logit(eta: Floats) -> Tails:
    minus_eta = -eta
    log_odds_against = minus_eta.clip(-EXPONENT_LIMIT, EXPONENT_LIMIT)
    odds_against = np.exp(log_odds_against)
    log_cdf = -np.log1p(odds_against)
    cdf = 1 / (1 + odds_against)
    # The minima restore the far tails that the clipping cut off.
    log_sf = np.minimum(log_cdf + log_odds_against, minus_eta)
    return Tails(np.minimum(log_cdf, eta), log_sf, odds_against * cdf, cdf)


def _symmetric(eta: Floats, log_far: Floats, far_hazard: Floats) -> Tails:
    """The tails of a symmetric distribution, from the one beyond |eta|."""
    far = np.exp(log_far)
    positive = Tails(np.log1p(-far), log_far, far_hazard * far / (1 - far), far_hazard)
    is_positive = eta > 0
    return Tails(*(np.where(is_positive, a, b) for a, b in zip(positive, positive.mirrored())))


def _probit(eta: Floats) -> Tails:
    scaled_tail = special.erfcx(np.abs(eta) / np.sqrt(2))
    return _symmetric(eta, np.log(scaled_tail / 2) - eta**2 / 2, np.sqrt(2 / np.pi) / scaled_tail)


def _cauchit(eta: Floats) -> Tails:
    angle = np.arctan2(1, np.abs(eta))
    return _symmetric(eta, np.log(angle / np.pi), 1 / ((1 + eta**2) * angle))


def _cloglog(eta: Floats) -> Tails:
    hazard = np.exp(eta.clip(-EXPONENT_LIMIT, EXPONENT_LIMIT))
    lower = hazard / np.expm1(np.minimum(hazard, LARGEST_EXPONENT))
    return Tails(np.minimum(np.log(-np.expm1(-hazard)), eta), -hazard, lower, hazard)


LINKS = {
    link.name: link
    for link in (
        Link("logit", _logit, lambda eta, tails: tails.lower - tails.upper, special.logit),
        Link("probit", _probit, lambda eta, tails: -eta, special.ndtri),
        Link(
            "cloglog",
            _cloglog,
            lambda eta, tails: 1 - tails.upper,
            lambda p: np.log(-np.log1p(-p)),
        ),
        Link(
            "loglog",
            lambda eta: _cloglog(-eta).mirrored(),
            lambda eta, tails: tails.lower - 1,
            lambda p: -np.log(-np.log(p)),
        ),
        Link(
            "cauchit",
            _cauchit,
            lambda eta, tails: -2 * eta / (1 + eta**2),
            lambda p: -1 / np.tan(np.pi * p),
        ),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]
