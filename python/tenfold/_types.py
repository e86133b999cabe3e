"""Names for what users pass. Only an array is `Any`, since it may be of any library."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, SupportsComplex, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing

if TYPE_CHECKING:
    import torch

#: An array, a tensor, a table or a list of the user's, or a result of the same kind.
Array: TypeAlias = Any
#: One of NumPy's own arrays.
NumPyArray: TypeAlias = numpy.typing.NDArray[Any]
NumPyDType: TypeAlias = np.dtype[Any]
#: Whatever may be given as a `dtype`.
DTypeLike: TypeAlias = "numpy.typing.DTypeLike | torch.dtype | None"
#: What an op gives for tensors: one, or one for each of its parts.
Tensors: TypeAlias = "torch.Tensor | tuple[torch.Tensor, ...]"
#: One element, such as `initial` or `fill_value`.
Scalar: TypeAlias = SupportsFloat | SupportsComplex | np.generic | date | timedelta | str

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None
#: The name of a dimension of xarray's or pandas' objects, a list of names, or `...` for all.
Dim: TypeAlias = Hashable | Sequence[Hashable] | None
