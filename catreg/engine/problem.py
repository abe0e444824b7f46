"""A model, a formula and a sample, made into a likelihood with named coefficients."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from catreg.arrays import Floats, Ints, Matrix
from catreg.data.rows import Blocks, Rows, RowSource
from catreg.data.sample import Sample
from catreg.engine.basis import RawRows, find_basis
from catreg.engine.block import Block
from catreg.engine.design import Design, Role
from catreg.engine.feed import Feed
from catreg.engine.layout import Layout, number_coefficients
from catreg.engine.likelihood import Likelihood
from catreg.engine.models import Model
from catreg.formula.coding import Subterm, check_size, code_terms
from catreg.formula.expression import columns_of
from catreg.formula.terms import INTERCEPT, Formula, Term, variables_of
from catreg.linalg import solve_square
from catreg.threads import quiet_blas

_BLOCK_ELEMENTS = 1_200_000  # few enough to stay in cache, and enough to keep the threads apart
_COSTLY_PASS = 500_000  # of work: rows times coefficients


class Coefficient(NamedTuple):
    equation: str
    column: str
    term: Term
    role: Role

    @property
    def label(self) -> str:
        return f"{self.equation}:{self.column}" if self.equation else self.column


class Problem:
    """Everything about a fit that comes before its estimate.

    The likelihood's coefficients are the working coefficients that are not aliased: `live`.
    """

    def __init__(self, model: Model, formula: Formula, sample: Sample) -> None:
        self.model, self.formula, self.sample = model, formula, sample
        self.variables = variables_of([*formula.terms, *model.scale_terms])
        self.family = model.family(sample.response.levels)
        subterms = self._subterms()
        self.design = Design(
            subterms, self.patterns.size, self.family.n_equations, self._lattice_role(subterms)
        )
        by_equation = model.separate is True and not model.has_thresholds
        self.numbers = number_coefficients(self.design.roles, self.family.n_equations, by_equation)
        self.n_coefficients = int(self.numbers.max(initial=-1)) + 1
        self.work = self.patterns.size * self.n_coefficients
        with quiet_blas(self.work):
            self.basis = find_basis(
                self.design, self.feed.blocks, self.feed.pilot, self.feed.extremes
            )
        self.layout = Layout(self.basis, self.family, self.numbers)
        self.fitting_layout = self.layout
        if model.is_cumulative:
            self.fitting_layout = Layout(self.basis, self.family, self.numbers, around_level=True)
        is_live = np.ones(self.n_coefficients, bool)
        is_live[self.numbers[:, self.basis.aliased]] = False
        self.live: Ints = np.flatnonzero(is_live)

    def _subterms(self) -> dict[Role, list[Subterm]]:
        model, formula, variables = self.model, self.formula, self.sample.variables
        subterms: dict[Role, list[Subterm]] = {role: [] for role in Role}
        if model.scale == "ordinal" and not formula.intercept:  # thresholds cannot be removed
            subterms[Role.SEPARATE].append(Subterm(INTERCEPT, ()))
        for subterm in code_terms(formula.terms, formula.intercept, variables):
            role = Role.SEPARATE if model.is_separate(subterm.term) else Role.SHARED
            subterms[role].append(subterm)
        if model.scale_terms:
            subterms[Role.SCALE] = code_terms(model.scale_terms, True, variables)[1:]
        sizes: Counter[Term] = Counter()
        for role in Role:
            for subterm in subterms[role]:
                copies = self.family.n_equations if role == Role.SEPARATE else 1
                sizes[subterm.term] += subterm.width * copies
        check_size(sizes, self.sample.response.name, self.family.n_levels)
        return subterms

    def _lattice_role(self, subterms: dict[Role, list[Subterm]]) -> Role | None:
        """The role with nearly all the columns, since the rest are crossed with it densely."""
        role = Role.SHARED if subterms[Role.SHARED] else Role.SEPARATE
        others = sum(s.width for other in Role if other != role for s in subterms[other])
        fits = not (self.model.is_cumulative and role == Role.SEPARATE)
        return role if fits and max(others, 1) * self.family.n_levels <= 32 else None

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("patterns", "feed", "likelihood")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    @property
    def has_intercept(self) -> bool:
        return self.formula.intercept or self.model.scale == "ordinal"

    @property
    def is_costly(self) -> bool:
        """Whether a pass for the score alone is much cheaper than one with the information."""
        return self.patterns.is_held and self.work > _COSTLY_PASS

    @property
    def input_columns(self) -> list[Hashable]:
        """The columns that a prediction needs."""
        options = self.sample.options
        named = [column for column in (options.offset, options.exposure) if column is not None]
        return list(dict.fromkeys([*columns_of(self.variables), *named]))

    @cached_property
    def patterns(self) -> RowSource:
        return self.sample.patterns(self.variables)

    @cached_property
    def feed(self) -> Feed:
        as_cells = self.model.is_cumulative
        block_rows = self.block_rows(3 if as_cells else self.family.n_slots)
        return Feed(self.design, self.patterns, block_rows, as_cells, self.n_coefficients)

    def block_rows(self, n_slots: int) -> int:
        """How many rows to take at a time, with so many slots."""
        design = self.design
        slot_pairs = n_slots**2 if design.is_coded and self.family.relative else 0
        width = design.dense_width + 4 * n_slots + slot_pairs
        rows = min(max(_BLOCK_ELEMENTS // width, 1024), 65_536)
        return max(rows, min(4 * design.table_cells, 8_000_000 // n_slots))

    def likelihood_of(self, raw: Blocks[RawRows]) -> Likelihood:
        layout = self.fitting_layout
        whole = Likelihood(raw.map(layout.block), self.family, layout.to_raw, layout.origin)
        return whole.keeping(self.live)

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.likelihood_of(self.feed.blocks)

    def block(self, rows: Rows, fitting: bool = False) -> Block:
        """A block of any rows: with every equation, or else as the likelihood has its cells."""
        layout, rows = (
            (self.fitting_layout, rows) if fitting else (self.layout, rows.without_counts())
        )
        return layout.block(RawRows(rows, self.design.pieces(rows)))

    def _of_live(self, matrix: Matrix) -> Matrix:
        return matrix if len(self.live) == matrix.shape[1] else matrix[:, self.live]

    @cached_property
    def to_user(self) -> Matrix:
        return self._of_live(self.layout.to_user)

    @cached_property
    def to_equations(self) -> Matrix:
        """The raw parameters of a block with every equation."""
        return self._of_live(self.layout.to_raw)

    def to_working(self, coefficients: Floats) -> Floats:
        """The point at which the user's coefficients have these values, given none is aliased."""
        return solve_square(self.to_user[self.live], coefficients[self.live])

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        equations = self.model.equations(self.sample.response.levels)
        labels = {Role.SEPARATE: equations, Role.SHARED: [""], Role.SCALE: ["scale"]}
        columns = [(role, s.term, name) for role, s in self.design.subterms for name in s.names]
        found = {
            number: Coefficient(equation, name, term, role)
            for numbers, (role, term, name) in zip(self.numbers.T.tolist(), columns)
            for number, equation in zip(numbers, labels[role])
        }
        return [found[number] for number in range(len(found))]
