"""What a fit is, in words."""

from catreg.arrays import Bools
from catreg.engine.estimate import Estimate
from catreg.engine.problem import Problem
from catreg.errors import listing

_TITLES = {
    "loglinear": "Poisson loglinear model",
    "poisson_surrogate": "Surrogate Poisson model",
    "binomial": "Binomial model",
    "continuation_ratio": "Continuation-ratio model",
    "baseline_logit": "Baseline-category logit model",
    "proportional_odds": "Proportional-odds model",
    "adjacent_category": "Adjacent-category logit model",
}


def title(problem: Problem) -> str:
    model = problem.model
    name = _TITLES[model.name]
    if model.is_cumulative and (
        model.link != "logit" or model.separate is not False or model.scale_terms
    ):
        name = "Cumulative-link model"
    has_link = model.name in ("binomial", "continuation_ratio", "proportional_odds")
    return (
        name
        + f", {model.link} link" * has_link
        + ", with Firth's bias reduction" * problem.sample.options.firth
    )


def specification(problem: Problem) -> str:
    """The formula, with whatever else tells nested models apart."""
    model, terms = problem.model, problem.formula.terms
    separate = [term.name for term in terms if model.scale == "ordinal" and model.is_separate(term)]
    scale = [term.name for term in model.scale_terms]
    extras = (("separate slopes for", separate), ("a scale for", scale))
    return ", with ".join(
        [str(problem.formula), *(f"{what} {' + '.join(names)}" for what, names in extras if names)]
    )


def what_is_modelled(problem: Problem) -> str:
    """The equation, and what a positive coefficient means."""
    model, response, options = problem.model, problem.sample.response, problem.sample.options
    y, levels, link = (
        response.name if response.shape != "wide" else "Y",
        response.levels,
        model.link,
    )
    xb = "x b" + f" + {options.offset}" * (options.offset is not None)
    if model.name == "loglinear":
        per = "" if options.exposure is None else f" / {options.exposure}"
        return f"log(mean {y}{per}) = {xb}. A positive coefficient raises the expected count."
    if model.name == "binomial":
        return (
            f"{link} P({y} = {levels[0]}) = {xb}, against {levels[1]}. "
            f"A positive coefficient makes {y} = {levels[0]} more likely."
        )
    if model.scale == "nominal":
        reference = levels[model.reference_level(levels)]
        equation = f"log(P({y} = j) / P({y} = {reference})) = x b_j."
        if model.name == "poisson_surrogate":
            equation = f"log(mean count at j) = a stratum's term + x b_j; b = 0 for {reference}."
        return (
            f"{equation} A positive coefficient makes its level j more likely against {reference}."
        )
    shown = levels if len(levels) <= 8 else [*levels[:3], "...", levels[-1]]
    order = f"for {' < '.join(map(str, shown))}"
    xb = xb.replace("b", "b_j", 1) if model.separate is not False else xb
    if model.name == "continuation_ratio":
        remaining, beyond = ("<=", "lower") if model.reverse else (">=", "higher")
        return (
            f"{link} P({y} = j | {y} {remaining} j) = a_j + {xb}, {order}. "
            f"A positive coefficient makes stopping at j more likely than going {beyond}."
        )
    equation = f"log(P({y} = j + 1) / P({y} = j)) = a_j + {xb}"
    if model.is_cumulative:
        location = f"t_j - ({xb})" if "+" in xb else f"t_j - {xb}"
        equation = f"{link} P({y} <= j) = " + (
            f"({location}) / exp(z c)" if model.scale_terms else location
        )
    spread = " A positive scale coefficient spreads people towards both ends." * bool(
        model.scale_terms
    )
    return f"{equation}, {order}. A positive slope makes higher levels more likely.{spread}"


def what_forms_strata(problem: Problem) -> str:
    sample = problem.sample
    if sample.by_person:
        return "each person is one"
    if sample.strata is None:
        return "each row is one"
    if not sample.strata.columns:
        return "the whole table is one"
    return "the combinations of " + ", ".join(map(str, sample.strata.columns))


def names_where(estimate: Estimate, marked: Bools) -> list[str]:
    return [c.label for c, is_marked in zip(estimate.problem.coefficients, marked) if is_marked]


def separation(estimate: Estimate) -> str:
    """What to tell the user of infinite estimates."""
    names = listing(names_where(estimate, estimate.signs != 0), 8)
    mend = "Merge sparse levels, or pass firth=True for finite, bias-reduced estimates."
    if not estimate.problem.model.allows_firth:
        mend = "Merge sparse levels, or pass firth=True to baseline_logit or adjacent_category."
    return (
        f"No finite estimate exists for {names}: the data have a zero margin, or the predictors "
        f"separate the response. The rest of the fit is the limit. {mend}"
    )


def ratio_name(problem: Problem) -> str | None:
    """What the exponential of a slope is; None where it is no ratio of anything familiar."""
    model = problem.model
    if model.scale == "count":
        return "Rate ratio"
    if model.scale_terms:  # a slope's effect then differs from person to person
        return None
    if model.link == "cloglog":
        # A cumulative model subtracts x b, so a positive slope lowers the hazard.
        return "Inverse hazard ratio" if model.is_cumulative else "Hazard ratio"
    return "Odds ratio" if model.link == "logit" else None
