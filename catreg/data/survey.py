"""A sampling design, read from every row of the frame, whether or not the row is fitted."""

from dataclasses import dataclass

import numpy as np

from catreg.arrays import Floats, Ints
from catreg.data.frames import Columns
from catreg.data.options import Survey
from catreg.data.sample import Sample
from catreg.data.strata import Groups
from catreg.errors import DataError
from catreg.formula.expression import Expression


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Strata and clusters of the fitted rows. With no clusters, each person is drawn alone."""

    stratum: Ints
    cluster: Ints | None
    sampled: Floats  # how many units each stratum has, fitted or not
    factors: Floats  # what each stratum's sum of squares is multiplied by
    df: float

    @classmethod
    def of(cls, sample: Sample, survey: Survey) -> "SamplingDesign":
        frame, people = sample.frame, sample.people_in(sample.frame)
        strata = Groups.by(frame, [survey.strata] if survey.strata is not None else [])
        fitted = slice(None) if sample.kept is None else sample.kept
        sampled, cluster = np.bincount(strata.codes, people).astype(float), None
        n_fitted = people[fitted].sum()
        if survey.cluster is not None:
            clusters = strata & Groups.of(frame[survey.cluster])
            occupied = np.bincount(clusters.codes, people) > 0
            sampled = np.bincount(strata.codes[clusters.members()], occupied).astype(float)
            cluster, n_fitted = Groups.of(clusters.codes[fitted])
        unsampled = 1 - sampled / _population(sample, survey, strata, sampled)
        if (lonely := (sampled > 0) & (sampled <= 1) & (unsampled > 0)).any():
            where = "The sample"
            if survey.strata is not None:
                label = frame[survey.strata].iloc[strata.members()[lonely.argmax()]]
                where = f"The stratum {label} of {survey.strata!r}"
            raise DataError(
                f"{where} has only one {'cluster' if cluster is not None else 'person'}, so its "
                "variance cannot be estimated. Merge it with a similar stratum."
            )
        factors = unsampled * sampled / np.where(sampled > 1, sampled - 1, np.inf)
        df = n_fitted - len(np.unique(strata.codes[fitted]))
        return cls(strata.codes[fitted], cluster, sampled, factors, float(df))


def _population(sample: Sample, survey: Survey, strata: Groups, sampled: Floats) -> Floats:
    if survey.fpc is None:
        return np.full(strata.size, np.inf)
    columns = Columns(sample.frame, [survey.fpc])
    sizes = columns.nonnegative(Expression.of_column(survey.fpc), "a population size", zero=False)
    population = sizes[strata.members()].astype(float)
    wrong = (sizes != population[strata.codes]) | (sizes < sampled[strata.codes])
    if wrong.any():
        raise DataError(
            f"{survey.fpc!r} is {sizes[wrong.argmax()]:g} in the row labelled "
            f"{sample.frame.index[wrong.argmax()]}. fpc must be the number of units in the "
            "stratum's population: the same throughout the stratum, and no fewer than were sampled."
        )
    return population
