"""The models: each is a family, a scale for the response, and names for its equations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from catreg.data.response import Scale
from catreg.engine.cumulative import Cumulative, Dichotomies
from catreg.engine.families import Family, Poisson, Sequential, Softmax, Surrogate
from catreg.errors import DataError, check_choice, suggestion
from catreg.formula.terms import Term
from catreg.links import LINKS

_SCALES: dict[str, Scale] = {
    "loglinear": "count",
    "poisson_surrogate": "nominal",
    "binomial": "binary",
    "continuation_ratio": "ordinal",
    "baseline_logit": "nominal",
    "proportional_odds": "ordinal",
    "adjacent_category": "ordinal",
    "dichotomies": "ordinal",
}


@dataclass(frozen=True)
class Model:
    """A model by name, with its own options.

    `separate` says which terms have a slope in each equation: all, none, or those listed.
    """

    name: str
    link: str = "logit"
    reference: Any = None
    reverse: bool = False
    separate: bool | frozenset[Term] = True
    scale_terms: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("reverse", self.reverse, (False, True))

    @property
    def scale(self) -> Scale:
        return _SCALES[self.name]

    @property
    def is_cumulative(self) -> bool:
        return self.name == "proportional_odds"

    @property
    def has_thresholds(self) -> bool:
        """Whether the equations lie between levels, and not at them."""
        return self.name in ("proportional_odds", "adjacent_category", "dichotomies")

    @property
    def allows_firth(self) -> bool:
        return self.name not in ("proportional_odds", "poisson_surrogate")

    def is_separate(self, term: Term) -> bool:
        if not term.variables:
            return True
        return term in self.separate if isinstance(self.separate, frozenset) else self.separate

    def reference_level(self, levels: Sequence[Any]) -> int:
        if self.reference is None:
            return 0
        if self.reference not in levels:
            raise DataError(
                f"reference={self.reference!r} is not a level that anybody is at. "
                + suggestion(self.reference, levels)
            )
        return list(levels).index(self.reference)

    def family(self, levels: Sequence[Any]) -> Family:
        n_levels, link = len(levels), LINKS[self.link]
        match self.name:
            case "loglinear":
                return Poisson(1)
            case "binomial" | "continuation_ratio":
                return Sequential(n_levels, link, self.reverse)
            case "proportional_odds":
                return Cumulative(n_levels, link, bool(self.scale_terms))
            case "dichotomies":
                return Dichotomies(n_levels, link)
            case "adjacent_category":
                return Softmax(n_levels, None)
        family = Softmax if self.name == "baseline_logit" else Surrogate
        return family(n_levels, self.reference_level(levels))

    def equations(self, levels: Sequence[Any]) -> list[str]:
        labels = [str(level) for level in levels]
        if self.scale in ("count", "binary"):
            return [""]
        if self.scale == "nominal":
            del labels[self.reference_level(levels)]
            return labels
        if self.name == "continuation_ratio":
            return labels[:0:-1] if self.reverse else labels[:-1]
        return [f"{low}|{high}" for low, high in pairwise(labels)]
