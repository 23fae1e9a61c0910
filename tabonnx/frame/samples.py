"""Whatever a caller passes as a sample, in one of the forms that conversion works on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.errors import ConversionError


def as_sample(data: Any, model: Any) -> Any:
    """A DataFrame, a Series or an array; of a frame, the columns that the model was fitted on."""
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        data = pd.DataFrame(data)
    elif isinstance(data, Mapping):
        data = pd.DataFrame([data] if all(map(pd.api.types.is_scalar, data.values())) else data)
    elif hasattr(data, "tocsr"):
        data = data.tocsr()
    elif not isinstance(data, pd.DataFrame | pd.Series):
        array = np.asarray(data)
        data = np.asarray(data, object) if array.dtype.kind == "U" and array is not data else array
    if data.ndim not in (1, 2) or 0 in data.shape:
        raise ConversionError(f"The data needs rows and columns, and it has shape {data.shape}.")
    fitted = getattr(model, "feature_names_in_", None)
    if isinstance(data, pd.DataFrame) and fitted is not None and set(fitted) <= set(data.columns):
        return data[list(fitted)]
    return data
