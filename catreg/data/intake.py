"""From a formula's text and the user's data to a sample."""

from typing import Any

import pandas as pd

from catreg.data.frames import snapshot, with_vectors
from catreg.data.lazy import read_lazy
from catreg.data.named_columns import reserved_columns
from catreg.data.options import Options
from catreg.data.response import Scale
from catreg.data.sample import Sample
from catreg.data.sources import lazy_source
from catreg.errors import DataError
from catreg.formula.expression import Scope, columns_of
from catreg.formula.terms import Formula, Term, read_formula, read_terms, variables_of


def take_in(
    text: str, data: Any, scale: Scale, options: Options, further: str | None = None
) -> tuple[Formula, tuple[Term, ...], Sample]:
    """The formula, the terms of a `further` one-sided formula, and the sample for both."""
    source = lazy_source(data)
    frame = snapshot(data if source is None else pd.DataFrame(columns=source.columns))
    scope = Scope(frame.columns.tolist(), len(frame) if source is None else None)
    reserved = reserved_columns(scope.columns, options)
    formula = read_formula(text, scope, reserved)
    reserved += columns_of(formula.response)
    terms = () if further is None else read_terms(further, scope, reserved).terms
    variables = variables_of([*formula.terms, *terms])
    if source is not None:
        try:
            return formula, terms, read_lazy(source, formula.response, variables, scale, options)
        except DataError as error:
            if " row labelled " in str(error) or "No rows" in str(error):
                error.add_note("Row labels and counts here are those of a part of the lazy source.")
            raise
    frame = with_vectors(frame, scope.borrowed)
    return formula, terms, Sample.read(frame, formula.response, variables, scale, options)
