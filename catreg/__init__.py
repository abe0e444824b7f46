"""Formula-driven categorical regression."""

from catreg import datasets
from catreg.errors import ConvergenceError, DataError, FormulaError, SeparationWarning

__all__ = ["ConvergenceError", "DataError", "FormulaError", "SeparationWarning", "datasets"]
