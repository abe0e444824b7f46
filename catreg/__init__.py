"""Formula-driven categorical regression."""

from catreg import datasets
from catreg.bayes.dirichlet import dirichlet_posterior, stratified_posterior
from catreg.bayes.hierarchical import hierarchical_posterior
from catreg.errors import ConvergenceError, DataError, FormulaError, SeparationWarning
from catreg.linkage import linkage_posterior, sib_pair_linkage
from catreg.multinomial import Multinomial, simultaneous_intervals

__all__ = [
    "ConvergenceError",
    "DataError",
    "FormulaError",
    "Multinomial",
    "SeparationWarning",
    "datasets",
    "dirichlet_posterior",
    "hierarchical_posterior",
    "linkage_posterior",
    "sib_pair_linkage",
    "simultaneous_intervals",
    "stratified_posterior",
]
