"""One variable of a formula: a column, or Python code over columns."""

import ast
import builtins
import copy
import importlib
import re
import unicodedata
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from catreg.columns import Values
from catreg.errors import DataError, FormulaError, calling_frame, suggestion
from catreg.formula.builtins import BUILTINS, Portable, as_values, is_builtin, new_transform

_FROM_R = {
    "cbind": "Write wide counts as a sum: 'dead + alive ~ dose'.",
    "factor": "Write C(x).",
    "offset": "Put the offset in a column, and pass offset='column'.",
    "poly": "Write x + I(x ** 2).",
    "ns": "Write cr(x, df=3, constraints='center').",
    "relevel": "Write C(x, Treatment('level')).",
    **{name: f"Write np.{name}." for name in ("log", "log2", "log10", "exp", "sqrt")},
}
_SEES_MISSING = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"}


class Scope:
    """What the names in a formula may mean: the frame's columns, then the caller's names."""

    def __init__(self, columns: list[Hashable], n_rows: int | None = None) -> None:
        self.columns = dict.fromkeys(columns)
        self._n_rows = n_rows
        caller, _ = calling_frame()
        self.names: Mapping[str, Any] = ChainMap(caller.f_locals, caller.f_globals)
        # The caller's vectors that a formula uses as if they were columns.
        self.borrowed: dict[str, Any] = {}

    def column(self, name: str) -> Hashable | None:
        """The column that an identifier means. Python has normalised its accents."""
        if name in self.columns:
            return name
        for column in self.columns:
            if unicodedata.normalize("NFKC", str(column)) == name:
                return column
        value = self.names.get(name)
        if isinstance(value, np.ndarray | pd.Series | pd.Categorical | list) and (
            np.shape(value) == (self._n_rows,)
        ):
            self.borrowed[name] = value
            return name
        return None

    def quoted(self, name: Hashable) -> Hashable:
        """The column that backticks or Q() mean, which may have a number for its name."""
        for column in [name] if name in self.columns else self.columns:
            if str(column) == str(name):
                return column
        raise self.unknown(name)

    def unknown(self, name: object) -> FormulaError:
        hint = _FROM_R.get(str(name)) or suggestion(name, self.columns)
        return FormulaError(f"The formula uses {name!r}, which is not a column. {hint}")


@dataclass(frozen=True)
class _Module:
    name: str


@dataclass(unsafe_hash=True)
class Expression:
    """A variable. What it learns from the rows it first sees, it applies to all later ones.

    That holds for stateful transforms such as ``center(x)``, and for summaries such as the
    ``x.mean()`` in ``I(x - x.mean())``.
    """

    name: str = field(compare=False)
    columns: tuple[Hashable, ...]
    source: str | None = None  # None for a bare column
    names: dict[str, Any] = field(default_factory=dict, compare=False)
    sites: Sequence[int] = field(default=(), compare=False)  # of stateful calls, inner first
    transforms: dict[int, Portable] = field(default_factory=dict, compare=False)
    summaries: dict[int, Any] = field(default_factory=dict, compare=False)
    # Whether a row's value is its own affair, once somebody has asked.
    rowwise: bool | None = field(default=None, compare=False)

    @classmethod
    def of_column(cls, column: Hashable) -> "Expression":
        simple = isinstance(column, str) and column.isidentifier()
        return cls(str(column) if simple else f"Q({column!r})", (column,))

    @classmethod
    def parse(cls, code: str, scope: Scope) -> "Expression":
        if code in scope.columns:
            return cls(code, (code,))
        try:
            tree = ast.parse(code.strip(), mode="eval")
        except SyntaxError:
            raise FormulaError(
                f"{code!r} is neither a column nor Python code. {suggestion(code, scope.columns)} "
                "Put a name that has spaces or symbols in backticks."
            ) from None
        if re.match(r"[01]\s*\|", code):
            raise FormulaError(f"({code}) is a random effect, and catreg has none. Try cluster=.")
        binder = _Binder(scope, tree)
        body = binder.visit(tree).body
        if not binder.columns and not any(np.ndim(v) == 2 for v in binder.names.values()):
            raise scope.unknown(code)
        bare = isinstance(body, ast.Name) and bool(binder.columns)
        source = None if bare else ast.unparse(body)
        return cls(code, tuple(binder.columns), source, binder.names, binder.stateful_sites)

    @property
    def label(self) -> Hashable:
        """The column's own name if this is a bare column, and otherwise the code."""
        return self.columns[0] if self.source is None else self.name

    @property
    def unlearnt_sites(self) -> list[int]:
        return [site for site in self.sites if site not in self.transforms]

    def evaluate(self, data: Mapping[Hashable, Any], n_rows: int, learn: bool = False) -> Values:
        """Evaluate on Series that have no missing values."""

        def call(site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if site in self.summaries:
                return self.summaries[site]
            if site not in self.transforms and (transform := new_transform(function)):
                transform.memorize_chunk(*args, **kwargs)
                transform.memorize_finish()
                self.transforms[site] = Portable(transform)
            if site in self.transforms:
                return self.transforms[site].value.transform(*args, **kwargs)
            result = function(*args, **kwargs)
            if learn and _is_summary(result, n_rows):
                self.summaries[site] = result
            return result

        values = as_values(self.run(data, call), self.name)
        if len(values) != n_rows:
            raise FormulaError(
                f"{self.name!r} gives {len(values):,} values for {n_rows:,} rows. "
                "Make it a column of the frame."
            )
        return values

    def run(self, data: Mapping[Hashable, Any], call: Callable[..., Any]) -> Any:
        """Run the code, with each call in it routed through `call`."""
        if self.source is None:
            return data[self.columns[0]]
        namespace = BUILTINS | {"__call__": call}
        for name, value in self.names.items():
            is_module = isinstance(value, _Module)
            namespace[name] = importlib.import_module(value.name) if is_module else value
        namespace |= {f"__column{i}__": data[column] for i, column in enumerate(self.columns)}
        try:
            with np.errstate(all="ignore"):  # a NaN or an infinity is reported with its row
                return eval(self.source, namespace)
        except (DataError, FormulaError):
            raise
        except Exception as error:
            raise FormulaError(f"{self.name!r} could not be evaluated: {error}") from error


def columns_of(expressions: Iterable[Expression]) -> list[Hashable]:
    """The columns that some expressions read, each once."""
    return list(dict.fromkeys(column for e in expressions for column in e.columns))


def _is_summary(result: object, n_rows: int) -> bool:
    is_numbers = np.isscalar(result) or isinstance(result, np.ndarray | pd.Series | pd.Timestamp)
    return is_numbers and getattr(result, "shape", ())[:1] != (n_rows,)


class _Binder(ast.NodeTransformer):
    """Rewrites code so that columns are numbered: their names are never evaluated."""

    def __init__(self, scope: Scope, tree: ast.AST) -> None:
        self.scope = scope
        self.columns: list[Hashable] = []
        self.names: dict[str, Any] = {}
        self.stateful_sites: list[int] = []
        self._sites = 0
        self._local = {
            node.arg if isinstance(node, ast.arg) else node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.arg)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        }

    def _column(self, column: Hashable) -> ast.Name:
        if column not in self.columns:
            self.columns.append(column)
        return ast.Name(f"__column{self.columns.index(column)}__", ast.Load())

    def _bind(self, node: ast.Name, called: bool) -> ast.Name:
        name, theirs = node.id, self.scope.names
        value = theirs.get(name)
        if name in theirs and not is_builtin(name, value) and (callable(value) or not called):
            if isinstance(value, ModuleType):
                value = _Module(value.__name__)
            # A copy, so that the caller's later edits change no prediction.
            mutable = isinstance(value, list | dict | np.ndarray | pd.Series | pd.DataFrame)
            self.names[name] = copy.deepcopy(value) if mutable else value
        elif name not in BUILTINS and not hasattr(builtins, name):
            raise self.scope.unknown(name)
        return node

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id in self._local:
            return node
        column = self.scope.column(node.id)
        return self._bind(node, called=False) if column is None else self._column(column)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in _SEES_MISSING:
            raise FormulaError(
                "Rows with missing values are dropped before a formula is evaluated, so "
                f"{node.attr} would never see them. Make the column in the frame first."
            )
        if (dotted := ast.unparse(node)) in self.scope.columns:  # R's Sepal.Length
            return self._column(dotted)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(column)]):
                return self._column(self.scope.quoted(column))
        named = node.func if isinstance(node.func, ast.Name) else None
        function = self._bind(named, called=True) if named else self.visit(node.func)
        arguments = [self.visit(argument) for argument in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        plain = ast.Call(function, arguments, keywords)
        # Inside a comprehension or a lambda, one call site runs many times.
        if self._local or not any(
            getattr(n, "id", "").startswith("__column") for n in ast.walk(plain)
        ):
            return plain
        self._sites += 1
        if named and new_transform(self.names.get(named.id, BUILTINS.get(named.id))):
            self.stateful_sites.append(self._sites)
        routed = [ast.Constant(self._sites), function, *arguments]
        return ast.Call(ast.Name("__call__", ast.Load()), routed, keywords)
