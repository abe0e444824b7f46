"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a NumPy array when small or full, else a scipy.sparse array
Index: TypeAlias = slice | NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None
