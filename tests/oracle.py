"""The models written out plainly, on patsy's dense matrix and scipy's distributions.

Nothing here comes from catreg, so that it can judge catreg. It is slow.
"""

from dataclasses import dataclass

import numpy as np
import patsy
from scipy import optimize, special, stats

DISTRIBUTIONS = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}


@dataclass
class Oracle:
    """`design` is rows by equations by coefficients, and `counts` is rows by levels."""

    model: str
    link: str
    design: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, model, fit, right_side, frame, counts, link="logit"):
        """The model whose coefficients have the fit's names."""
        columns = patsy.dmatrix(right_side, frame, return_type="dataframe")
        table = fit.coefficients()
        equations = [name for name in table["equation"].unique() if name] or [""]
        design = np.zeros((len(frame), len(equations), len(table)))
        for i, (equation, term) in enumerate(zip(table["equation"], table["term"])):
            sign = -1 if model == "proportional_odds" and term != "Intercept" else 1
            where = [equations.index(equation)] if equation else slice(None)
            design[:, where, i] = sign * columns[[term]].to_numpy()
        if model == "adjacent_category":
            design = design.cumsum(axis=1)
        if model in ("adjacent_category", "baseline_logit", "poisson_surrogate"):
            model, design = "softmax", np.pad(design, ((0, 0), (1, 0), (0, 0)))
        return cls(model, link, design, np.asarray(counts, float).reshape(len(frame), -1))

    def means(self, coefficients):
        eta, law = self.design @ coefficients, DISTRIBUTIONS[self.link]
        if self.model == "loglinear":
            return np.exp(eta)
        if self.model == "softmax":
            return special.softmax(eta, axis=1)
        if self.model == "proportional_odds":
            cuts = np.pad(eta, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
            with np.errstate(all="ignore"):
                upper_half = cuts[:, :-1] > 0
                return np.where(upper_half, -np.diff(law.sf(cuts)), np.diff(law.cdf(cuts)))
        with np.errstate(all="ignore"):
            reached = np.pad(law.sf(eta).cumprod(axis=1), ((0, 0), (1, 0)), constant_values=1)
            return reached * np.pad(law.cdf(eta), ((0, 0), (0, 1)), constant_values=1)

    def loglike(self, coefficients):
        means = self.means(coefficients)
        total = special.xlogy(self.counts, means).sum()
        return total - means.sum() if self.model == "loglinear" else total

    def gradient(self, coefficients, step=1e-5):
        moves = np.eye(len(coefficients)) * step
        rises = [self.loglike(coefficients + m) - self.loglike(coefficients - m) for m in moves]
        return np.array(rises) / (2 * step)

    def hessian(self, coefficients, step=1e-4):
        moves = np.eye(len(coefficients)) * step
        gradient = self.gradient
        rises = [gradient(coefficients + m, step) - gradient(coefficients - m, step) for m in moves]
        return np.array(rises) / (2 * step)

    def _cone(self):
        """Rows a with a d >= 0 for each direction d along which the likelihood never falls."""
        rows = []
        for x, y in zip(self.design, self.counts):
            if self.model == "loglinear":
                rows += [-x[0], x[0]] if y[0] else [-x[0]]
                continue
            for level in np.flatnonzero(y):
                if self.model == "softmax":
                    rows += list(x[level] - x)
                elif self.model == "proportional_odds":
                    rows += [*x[level : level + 1], *-x[max(level - 1, 0) : level]]
                else:
                    rows += [*x[level : level + 1], *-x[:level]]
        return np.unique(rows, axis=0)

    def drifts(self, functions):
        """0 for a function that stays put, +1 or -1 if it can only run off that way, else NaN."""
        cone = self._cone()

        def can_rise(function):
            found = optimize.linprog(-function, -cone, np.zeros(len(cone)), bounds=(-1, 1))
            return found.fun < -1e-7

        distinct, which = np.unique(functions, axis=0, return_inverse=True)
        ways = np.array([(can_rise(f), can_rise(-f)) for f in distinct])
        return np.where(ways.all(axis=1), np.nan, ways @ [1, -1])[which.ravel()]

    def vanishing_cells(self):
        """Rows by levels: the cells whose fitted value must go to zero."""
        x = self.design
        if self.model == "softmax":
            x = x - x[np.arange(len(x)), self.counts.argmax(axis=1)][:, None]
        drift = self.drifts(x.reshape(-1, x.shape[-1])).reshape(x.shape[:2])
        if self.model in ("loglinear", "softmax"):
            return drift == -1
        none = np.zeros((len(x), 1), bool)
        passed_by = np.logical_or.accumulate(drift == 1, axis=1)
        return np.hstack([drift == -1, none]) | np.hstack([none, passed_by])
