"""Readable names for variables and levels, and the user's own in their place."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from catreg.columns import Factor
from catreg.engine.problem import Problem
from catreg.errors import DataError, suggestion
from catreg.formula.expression import Expression

Labels: TypeAlias = Mapping[Hashable, str] | None
LevelLabels: TypeAlias = Mapping[Hashable, Mapping[Any, str]] | None

_QUOTED = r"""Q\((['"])(.*?)\1\)"""


def plain_name(variable: Expression) -> Hashable:
    """The column, for a bare one or one wrapped in ``C()``; otherwise the code, unquoted."""
    if variable.source is None:
        return variable.label
    code = re.sub(_QUOTED, r"\2", variable.name)
    for column in variable.columns[:1]:
        if re.match(rf"C\(\s*{re.escape(str(column))}\s*[,)]", code):
            return column
    return code


@dataclass(frozen=True)
class Naming:
    """The user's names for variables, and for each variable's levels."""

    labels: Mapping[Hashable, str]
    level_labels: Mapping[Hashable, Mapping[Any, str]]

    @classmethod
    def checked(
        cls, labels: Labels, level_labels: LevelLabels, problems: Iterable[Problem]
    ) -> "Naming":
        """Refuse a name that renames nothing, since it is likely to be a slip."""
        known: dict[Hashable, list[Any]] = {}
        for problem in problems:
            sample = problem.sample
            known |= {name: [] for name in sample.column_names if name not in known}
            known.setdefault(sample.response.name, []).extend(sample.response.levels)
            for variable, values in sample.variables.items():
                levels = values.levels if isinstance(values, Factor) else ()
                known.setdefault(plain_name(variable), []).extend(levels)
        for option, given in ("labels", labels), ("level_labels", level_labels):
            if not isinstance(given, Mapping | None):
                raise DataError(f"{option}= must be a dict, with variables as its keys.")
            for name in given or ():
                if name not in known:
                    hint = suggestion(name, known)
                    raise DataError(f"{option}= names {name!r}, which is no variable. {hint}")
        for name, renamed in (level_labels or {}).items():
            if not isinstance(renamed, Mapping):
                raise DataError(f"level_labels= needs a dict for {name!r}, from levels to text.")
            # Some levels may be absent from these rows, but hardly all of them.
            if known[name] and renamed and not set(renamed) & set(known[name]):
                stray = next(iter(renamed))
                hint = suggestion(stray, dict.fromkeys(known[name]))
                raise DataError(f"level_labels= names {stray!r}, no level of {name!r}. {hint}")
        return cls(labels or {}, level_labels or {})

    def variable(self, name: Hashable) -> str:
        return str(self.labels.get(name, name))

    def level(self, name: Hashable, level: Any) -> str:
        return str(self.level_labels.get(name, {}).get(level, level))

    def response_levels(self, problem: Problem) -> list[str]:
        response = problem.sample.response
        return [self.level(response.name, level) for level in response.levels]

    def equations(self, problem: Problem) -> dict[str, str]:
        """Each equation's heading, by its name in the fit."""
        model, levels = problem.model, problem.sample.response.levels
        renamed, own = self.response_levels(problem), model.equations(levels)
        if model.scale != "nominal":
            return dict(zip(own, model.equations(renamed)))
        reference = renamed[model.reference_level(levels)]
        others = replace(model, reference=reference).equations(renamed)
        return {name: f"{level} vs {reference}" for name, level in zip(own, others)}
