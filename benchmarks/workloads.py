"""The workloads, as data: a frame, a model, and the peers with the ratio to reach over each."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchmarks import calls, peers
from benchmarks.calls import Model
from benchmarks.data import Data


@dataclass(frozen=True)
class Peer:
    """A function of peers.py, or the name of one in peers.R, and the packages it needs."""

    name: str
    call: Callable[..., calls.Answer] | str
    needs: tuple[str, ...] = ()
    setup: Callable[..., Any] | str | None = None  # untimed; makes the argument of `call`
    tolerance: float = 0.01  # in standard errors
    max_rows: int | None = None


@dataclass(frozen=True)
class Workload:
    data: Data
    label: str
    model: Model
    goals: Mapping[Peer, float | None]
    analysis: Callable[[calls.Fitted], calls.Answer | None] | None = None


# For peers whose stopping rule allows more standard errors of slack the more rows there are.
LOOSE = 0.1

GLUM = Peer("glum", peers.glum, ("glum",), tolerance=LOOSE)
GLUM_STAGES = replace(GLUM, name="glum, by stage", call=peers.glum_by_stage)
SKLEARN = Peer(
    "scikit-learn, no s.e.", peers.scikit_learn, ("sklearn.linear_model",), tolerance=LOOSE
)
GLM = Peer("statsmodels GLM", peers.glm, ("statsmodels.api",))
MNLOGIT = Peer("statsmodels MNLogit", peers.mnlogit, ("statsmodels.api",))
ORDERED = Peer(
    "statsmodels OrderedModel", peers.ordered_model, ("statsmodels.api",), tolerance=LOOSE
)
RUSTY = Peer("rustystats", peers.rustystats_multinomial, ("rustystats", "polars"))
RUSTY_TWO_WAY = replace(RUSTY, call=peers.rustystats_two_way)
FIRTHMODELS = Peer("firthmodels", peers.firthmodels, ("firthmodels",), peers.compile_firthmodels)
R_GLM = Peer("R glm", "r_glm")
R_STAGES = Peer("R glm, by stage", "r_glm_by_stage")
R_SURROGATE = Peer("R glm", "r_glm_surrogate")
LOGLIN = Peer("R loglin, no coefficients", "r_loglin")
MULTINOM = Peer("R multinom", "r_multinom", ("nnet",))
CLM = Peer("R clm", "r_clm", ("ordinal",))
CLM_PART = replace(CLM, name="R clm, on at most 50,000 rows", max_rows=50_000)
LRM = Peer("R lrm.fit", "r_lrm", ("rms",))
VGLM = Peer("R vglm", "r_vglm", ("VGAM",))
BRGLM2 = Peer("R brglm2", "r_brglm2", ("brglm2",))
SANDWICH = Peer("R glm and sandwich", "r_sandwich", ("sandwich",))
SVYGLM = Peer("R svyglm", "r_survey", ("survey",))
DROP1 = Peer("R drop1", "r_drop1", setup="fit_glm")
CONFINT = Peer("R confint", "r_confint", ("MASS",), setup="fit_glm")
NOMINAL_TEST = Peer("R nominal_test", "r_nominal_test", ("ordinal",), setup="fit_clm")
AVG_SLOPES = Peer("R avg_slopes", "r_marginaleffects", ("marginaleffects",), setup="fit_glm")

SIX = Data("{rows} rows, six factors", 1_000_000, (2, 3, 4, 5, 6, 8))
TEXT = replace(SIX, name="{rows} rows, six text columns", shape="text")
LONG = replace(SIX, name="{rows} people as long counts", shape="long")
WIDE = replace(SIX, name="{rows} people as wide counts", shape="wide")
NUMERIC = Data("{rows} rows, 20 numeric", 500_000, numeric=20, response_levels=5)
MIXED = Data("{rows} rows, 5 numeric + factors of {levels} levels", 500_000, (10, 50, 300), 5)
TABLE = Data("4^8 table", 5_000_000, (4,) * 8, shape="table")
HOUSING = Data("housing table", 0, shape="housing")
SAMPLE = Data("{rows} rows, 2 factors + 3 numeric", 100_000, (3, 4), 3, shape="sample")
SLOPES = Data("{rows} rows, 2 factors + 2 numeric", 500_000, (10, 20), 2)
BIG_FACTOR = Data("{rows} rows, 3 numeric + a factor of {levels} levels", 500_000, (5000,), 3)
MANY_COLUMNS = Data("{rows} rows, 200 numeric", 100_000, numeric=200)
MANY_LEVELS = Data("{rows} rows, 5 numeric, 30 response levels", 100_000, (), 5, 30)

RESPONSES = {"binomial": "event", "loglinear": "count"}
SURVEY = {"weights": "weight", "strata": "stratum", "cluster": "cluster"}
TWO_WAY = " + ".join(
    [*TABLE.factor_names, *map(":".join, itertools.combinations(TABLE.factor_names, 2))]
)


def case(
    data: Data,
    name: str,
    goals: Mapping[Peer, float | None] | None = None,
    note: str = "",
    formula: str = "",
    analysis: Callable[[calls.Fitted], calls.Answer | None] | None = None,
    **options: Any,
) -> Workload:
    """A workload for ``catreg.<name>``, by default additive in every predictor."""
    terms = " + ".join(data.factor_names + data.numeric_names)
    response, terms = formula.split(" ~ ") if formula else (RESPONSES.get(name, "y"), terms)
    label = ", ".join(filter(None, [name, note, analysis and analysis.__name__]))
    return Workload(data, label, Model(name, response, terms, options), goals or {}, analysis)


def housing(name: str, goals: Mapping[Peer, float | None] | None = None, **more: Any) -> Workload:
    return case(HOUSING, name, goals, formula="Sat ~ Infl + Type + Cont", counts="Freq", **more)


MAIN = [
    case(SIX, "binomial", {GLUM: 50, GLM: 2}),
    case(SIX, "loglinear", {GLUM: 2}),
    case(SIX, "baseline_logit", {RUSTY: 300, MNLOGIT: 450}),
    case(SIX, "poisson_surrogate", {MNLOGIT: 2}),
    case(SIX, "continuation_ratio", {GLUM_STAGES: 2}),
    case(SIX, "proportional_odds", {LRM: 300, ORDERED: 2}),
    case(TEXT, "binomial", {GLUM: 8}),
    case(NUMERIC, "binomial", {GLUM: 4, SKLEARN: None, GLM: 2}),
    case(NUMERIC, "loglinear", {GLUM: 4, SKLEARN: None}),
    case(NUMERIC, "baseline_logit", {RUSTY: 10, MNLOGIT: 15}),
    case(NUMERIC, "poisson_surrogate", {MNLOGIT: 2}),
    case(NUMERIC, "continuation_ratio", {GLUM_STAGES: 2}),
    case(NUMERIC, "proportional_odds", {LRM: 25, ORDERED: 2}),
    case(MIXED, "binomial", {GLUM: 4}),
    case(MIXED, "loglinear", {GLUM: 4}),
    case(MIXED, "proportional_odds", {CLM_PART: 100}),
    case(TABLE, "loglinear", {RUSTY_TWO_WAY: 10, LOGLIN: 10}, "two-way", f"count ~ {TWO_WAY}"),
    case(HOUSING, "loglinear", {R_GLM: 1}, formula="Freq ~ Sat * (Infl + Type + Cont)"),
    housing("poisson_surrogate", {R_SURROGATE: 1}),
    housing("binomial", {R_GLM: 1}, success="High"),
    housing("continuation_ratio", {R_STAGES: 1}),
    housing("baseline_logit", {MULTINOM: 1}),
    housing("proportional_odds", {CLM: 1}),
]

OTHER = [
    case(SIX, "adjacent_category"),
    case(SIX, "baseline_logit", analysis=calls.summary),
    case(SIX, "baseline_logit", analysis=calls.deviance),
    case(SIX, "baseline_logit", analysis=calls.predict),
    case(LONG, "proportional_odds", {CLM: None}, counts="n"),
    case(WIDE, "binomial", {R_GLM: None}, formula="yes + no ~ a + b + c + d + e + f"),
    case(NUMERIC, "adjacent_category"),
    case(NUMERIC, "continuation_ratio", note="shared slopes", separate_slopes=False),
    case(NUMERIC, "binomial", {GLM: None}, "probit", link="probit"),
    case(NUMERIC, "binomial", {GLUM: None}, "cloglog", link="cloglog"),
    case(NUMERIC, "proportional_odds", note="probit", link="probit"),
    case(NUMERIC, "proportional_odds", analysis=calls.summary),
    case(NUMERIC, "proportional_odds", analysis=calls.deviance),
    case(NUMERIC, "proportional_odds", analysis=calls.predict),
    case(SLOPES, "binomial", {GLUM: None}, "factor by numeric", "event ~ a + b + x1 + b:x1"),
    case(SLOPES, "binomial", {GLUM: None}, "splines", "event ~ a + bs(x1, df=6) + bs(x2, df=6)"),
    case(BIG_FACTOR, "binomial", {GLUM: None}),
    case(MANY_COLUMNS, "binomial", {GLUM: None}),
    case(MANY_LEVELS, "baseline_logit", {RUSTY: None}),
    case(MANY_LEVELS, "proportional_odds", {LRM: None}),
    case(SAMPLE, "adjacent_category", {VGLM: None}),
    case(SAMPLE, "proportional_odds", {CLM: None}, "cloglog", link="cloglog"),
    case(SAMPLE, "binomial", {DROP1: 10}, analysis=calls.drop1),
    case(SAMPLE, "binomial", {CONFINT: 10}, analysis=calls.profiles),
    case(SAMPLE, "proportional_odds", {NOMINAL_TEST: 10}, analysis=calls.parallel_test),
    case(SAMPLE, "binomial", {AVG_SLOPES: 10}, analysis=calls.marginal_effects),
    case(SAMPLE, "binomial", {SANDWICH: None}, "HC0", cov_type="HC0"),
    case(SAMPLE, "binomial", {SANDWICH: None}, "clustered", cluster="cluster"),
    case(SAMPLE, "binomial", {SVYGLM: None}, "survey", survey=SURVEY),
    case(SAMPLE, "binomial", {BRGLM2: 2, FIRTHMODELS: 2}, "Firth", firth=True),
    housing("adjacent_category", {VGLM: None}),
    housing("proportional_odds", analysis=calls.summary),
    housing("proportional_odds", analysis=calls.predict),
    housing("proportional_odds", {NOMINAL_TEST: None}, analysis=calls.parallel_test),
    housing("binomial", {DROP1: None}, analysis=calls.drop1, success="High"),
    housing("binomial", {CONFINT: None}, analysis=calls.profiles, success="High"),
]

# Growth is measured from these sizes to ten times as many rows.
GROWTH = [
    case(SIX.scaled(0.5), "binomial"),
    case(NUMERIC.scaled(0.4), "binomial"),
    case(NUMERIC.scaled(0.4), "proportional_odds"),
    case(MIXED.scaled(0.4), "binomial"),
]

MEMORY = [
    case(data, name)
    for data in (SIX, NUMERIC, MIXED)
    for name in ("binomial", "baseline_logit", "proportional_odds")
]
