"""The notes below a table."""

from catreg.display import count
from catreg.engine.problem import Problem
from catreg.fitting import wording
from catreg.fitting.result import Result
from catreg.tables.estimates import Column, Interval, Line
from catreg.tables.labels import Naming


def about(name: str, fit: Result, naming: Naming) -> str:
    """What was fitted, to whom, and which way its estimates point."""
    problem = fit._problem
    facts = [f"{count(fit.nobs)} {'rows' if problem.model.scale == 'count' else 'people'}"]
    if fit.n_dropped:
        facts.append(f"{count(fit.n_dropped)} rows dropped for missing values")
    if fit.cov_type == "nonrobust":  # any other doubts the likelihood, and so the AIC
        facts.append(f"AIC {fit.aic:.1f}")
    sentences = [
        f"{name}: " * bool(name) + f"{wording.title(problem)} ({'; '.join(facts)}).",
        f"Larger estimates mean {_direction(problem, naming)}.",
    ]
    if problem.model.scale_terms:
        sentences.append("In the scale rows they mean more spread.")
    if fit.cov_type != "nonrobust":
        sentences.append(f"Standard errors are {fit._covariance.description}.")
    sentences += [
        f"{subterm.term.name} has no reference level, so its rows are baselines, not comparisons."
        for _, subterm in problem.design.subterms
        if subterm.codings and all(len(c.suffixes) == c.n_levels for c in subterm.codings)
    ]
    return " ".join(sentences)


def _direction(problem: Problem, naming: Naming) -> str:
    model, response = problem.model, problem.sample.response
    y, levels = naming.variable(response.name), naming.response_levels(problem)
    if model.scale == "count":
        return f"a higher mean of {y}"
    if model.scale == "binary":
        return f"a higher chance of {f'{y} = ' * (response.shape != 'wide')}{levels[0]}"
    if model.scale == "nominal":
        reference = levels[model.reference_level(response.levels)]
        return f"a higher chance of that level of {y}, against {reference}"
    if model.name == "continuation_ratio":
        beyond = "lower" if model.reverse else "higher"
        return f"a higher chance of stopping at a level of {y}, against going {beyond}"
    return f"higher levels of {y}, towards {levels[-1]}"


def how_to_read(
    lines: list[Line], columns: list[Column], interval: Interval, p_values: bool
) -> str:
    statuses = {c.cells[line].status for c in columns for line in lines if line in c.cells}
    sentences = [
        f"CI: {'Wald' if interval == 'wald' else 'profile-likelihood'} confidence interval."
    ]
    if p_values and interval != "wald":
        sentences.append("The p-values are from Wald tests.")
    if any(len(line.variables) > 1 for column in columns for line in column.cells):
        sentences.append(
            "Where variables interact, the rows of each hold with the others at their reference "
            "level or zero, and the interaction's rows say how that changes."
        )
    if "aliased" in statuses:
        sentences.append("An aliased row is redundant, given the others.")
    if "not finite" in statuses:
        sentences.append(
            "Some estimates are not finite: a cell is empty, or the predictors separate "
            "the response."
        )
    return " ".join(sentences)
