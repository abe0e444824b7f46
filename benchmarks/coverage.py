"""Do 95% intervals cover, and do 5% tests hold their size? Run: python -m benchmarks.coverage

In every scenario the response depends on x, and not on the three-level factor g. The interval is
for the slope of x, and the test is drop1's of g.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import catreg
from benchmarks.tables import Table

SLOPE = 0.5
CUTS = [-1, 0.3, 1.5]
ALPHA = 0.05

Draw = Callable[[np.random.Generator], pd.DataFrame]


def people(rng: np.random.Generator, size: int = 500) -> pd.DataFrame:
    """Independent rows, with an ordinal y, a binary event and two kinds of overdispersed count."""
    x = rng.normal(size=size)
    latent, mean = SLOPE * x + rng.logistic(size=size), np.exp(1 + SLOPE * x)
    return pd.DataFrame(
        {
            "x": x,
            "g": pd.Categorical(np.arange(size) % 3),
            "y": np.digitize(latent, CUTS),
            "event": latent > 0,
            "tripled": rng.negative_binomial(mean / 2, 1 / 3),  # the variance is 3 mean
            "quadratic": rng.negative_binomial(4, 4 / (4 + mean)),  # it is mean + mean^2 / 4
        }
    )


def nominal(rng: np.random.Generator) -> pd.DataFrame:
    frame = people(rng)
    utilities = np.outer(frame["x"], [0, -SLOPE, SLOPE]) + rng.gumbel(size=(len(frame), 3))
    return frame.assign(y=utilities.argmax(axis=1))


def clusters(rng: np.random.Generator, number: int, size: int = 8) -> pd.DataFrame:
    """People who share their cluster's g, half of x and 30% of a noise that is still logistic."""
    site = np.repeat(np.arange(number), size)

    def normal(shared: float) -> np.ndarray:
        between, within = rng.normal(size=number)[site], rng.normal(size=len(site))
        return shared**0.5 * between + (1 - shared) ** 0.5 * within

    x = normal(0.5)
    latent = SLOPE * x + special.logit(special.ndtr(normal(0.3)))
    columns = {"x": x, "g": pd.Categorical(site % 3), "y": np.digitize(latent, CUTS)}
    return pd.DataFrame(columns | {"site": site})


class Census:
    """A finite population, in strata that depend on the response and are sampled unequally.

    Each cluster occurs once at each level of g, so that g has no effect at all in the census.
    """

    SAMPLED = (50, 30, 40)

    def __init__(self, rng: np.random.Generator) -> None:
        one = clusters(rng, 150)
        one["stratum"] = np.digitize(one.groupby("site")["y"].transform("mean"), [1, 1.75])
        copies = [one.assign(g=g, site=3 * one["site"] + g) for g in range(3)]
        self.frame = pd.concat(copies, ignore_index=True).astype({"g": "category"})
        self.sites = self.frame.groupby("stratum")["site"].unique()
        self.frame["fpc"] = self.frame["stratum"].map(self.sites.map(len))
        self.frame["weight"] = self.frame["fpc"] / np.take(self.SAMPLED, self.frame["stratum"])
        self.slope = catreg.proportional_odds("y ~ g + x", self.frame).params["x"]

    def __call__(self, rng: np.random.Generator) -> pd.DataFrame:
        chosen = [rng.choice(s, n, replace=False) for s, n in zip(self.sites, self.SAMPLED)]
        return self.frame[self.frame["site"].isin(np.concatenate(chosen))]


@dataclass(frozen=True)
class Scenario:
    covariance: str
    data: str
    draw: Draw
    model: Callable[..., catreg.Result]
    response: str
    options: dict[str, Any] = field(default_factory=dict)
    interval: str = "wald"
    slope: float = SLOPE

    def outcome(self, frame: pd.DataFrame, **options: Any) -> list[bool]:
        """Whether the interval covers, and whether the test rejects."""
        fit = self.model(f"{self.response} ~ g + x", frame, **options)
        x = fit.coefficients(alpha=ALPHA, interval=self.interval).iloc[-1]
        rejects = fit.drop1().loc["g", "p_value"] < ALPHA
        return [x["conf_low"] < self.slope < x["conf_high"], rejects]

    @property
    def corrects_the_variance(self) -> bool:
        return bool(self.options.keys() - {"firth"})


def scenarios(rng: np.random.Generator) -> list[Scenario]:
    census, design = Census(rng), catreg.Survey("weight", "stratum", "site", "fpc")
    ordinal, counts, by_site = catreg.proportional_odds, catreg.loglinear, {"cluster": "site"}
    few, many_sites, few_sites = (
        partial(people, size=60),
        partial(clusters, number=150),
        partial(clusters, number=21),
    )
    return [
        Scenario("model", "500 people", nominal, catreg.baseline_logit, "y"),
        Scenario("model, profile", "500 people", people, ordinal, "y", interval="profile"),
        Scenario(
            "Firth, profile", "60 people", few, catreg.binomial, "event", {"firth": True}, "profile"
        ),
        Scenario("quasi", "500 counts", people, counts, "tripled", {"cov_type": "quasi"}),
        Scenario("HC0", "500 counts", people, counts, "quadratic", {"cov_type": "HC0"}),
        Scenario("cluster", "150 clusters", many_sites, ordinal, "y", by_site),
        Scenario("cluster", "21 clusters", few_sites, ordinal, "y", by_site),
        Scenario(
            "survey", "21 clusters", few_sites, ordinal, "y", {"survey": catreg.Survey(**by_site)}
        ),
        Scenario(
            "survey",
            "120 of 450 clusters",
            census,
            ordinal,
            "y",
            {"survey": design},
            slope=census.slope,
        ),
    ]


def checks(frame: pd.DataFrame) -> dict[str, float]:
    """The p-values of checks of models that are true."""
    ordinal, binary = (
        catreg.proportional_odds("y ~ g + x", frame),
        catreg.binomial("event ~ g + x", frame),
    )
    tables = {
        "parallel slopes, likelihood ratio": ordinal.parallel_test("lr"),
        "parallel slopes, Brant": ordinal.parallel_test("brant"),
        "Hosmer-Lemeshow, binomial": binary.goodness_of_fit(),
        "Hosmer-Lemeshow, proportional odds": ordinal.goodness_of_fit(),
    }
    return {name: table["p_value"].iloc[-1] for name, table in tables.items()}


def rate(outcomes: np.ndarray, nominal: float) -> str:
    """A percentage, in bold if it is over three standard errors from the nominal one."""
    error = np.sqrt(nominal * (1 - nominal) / len(outcomes))
    text = f"{outcomes.mean():.1%}"
    return f"**{text}**" if abs(outcomes.mean() - nominal) > 3 * error else text


def rates(outcomes: list[list[bool]]) -> list[str]:
    return [rate(*pair) for pair in zip(np.transpose(outcomes), (1 - ALPHA, ALPHA))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=800, help="data sets for each row")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)

    columns = "covariance", "model", "data", "covers", "rejects", "plain covers", "plain rejects"
    table = Table(f"95% intervals and 5% tests, in {arguments.draws:,} draws", *columns)
    for scenario in scenarios(rng):
        frames = [scenario.draw(rng) for _ in range(arguments.draws)]
        cells = rates([scenario.outcome(frame, **scenario.options) for frame in frames])
        if scenario.corrects_the_variance:  # these miss by so much that fewer draws show it
            cells += rates([scenario.outcome(frame) for frame in frames[::4]])
        table.row(scenario.covariance, scenario.model.__name__, scenario.data, *cells)

    table = Table("5% checks of a true model, on 500 people", "check", "rejects")
    p_values = pd.DataFrame([checks(people(rng)) for _ in range(arguments.draws)])
    for name, values in p_values.items():
        table.row(name, rate(values.dropna().to_numpy() < ALPHA, ALPHA))


if __name__ == "__main__":
    main()
