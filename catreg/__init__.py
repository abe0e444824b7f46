"""Formula-driven categorical regression."""

from catreg import datasets, plots
from catreg.bayes.dirichlet import dirichlet_posterior, stratified_posterior
from catreg.bayes.hierarchical import hierarchical_posterior
from catreg.bayes.poisson_trick import baseline_logit_posterior, integrated_likelihood
from catreg.comparison import anova, poisson_equivalence
from catreg.data.options import Survey
from catreg.errors import ConvergenceError, DataError, FormulaError, SeparationWarning
from catreg.fitting.result import Result
from catreg.linkage import linkage_posterior, sib_pair_linkage
from catreg.multinomial import Multinomial, simultaneous_intervals
from catreg.regression import (
    adjacent_category,
    baseline_logit,
    binomial,
    continuation_ratio,
    loglinear,
    poisson_surrogate,
    proportional_odds,
)
from catreg.tables.table import regression_table
from catreg.tree.model import classification_tree

__all__ = [
    "ConvergenceError",
    "DataError",
    "FormulaError",
    "Multinomial",
    "Result",
    "SeparationWarning",
    "Survey",
    "adjacent_category",
    "anova",
    "baseline_logit",
    "baseline_logit_posterior",
    "binomial",
    "classification_tree",
    "continuation_ratio",
    "datasets",
    "dirichlet_posterior",
    "hierarchical_posterior",
    "integrated_likelihood",
    "linkage_posterior",
    "loglinear",
    "plots",
    "poisson_equivalence",
    "poisson_surrogate",
    "proportional_odds",
    "regression_table",
    "sib_pair_linkage",
    "simultaneous_intervals",
    "stratified_posterior",
]
