"""Float64 answers of which scikit-learn itself does not repeat nine digits.

Its result for a row then changes with the size of the batch, so no graph can match more than the
digits of a float32. Such a value is marked as one, which the report's tolerance shows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tabonnx.comparison import DOUBLE_TOLERANCE
from tabonnx.graph import Value

_TRIAL_ROWS = 50


def expanded_distances(distances: Value, points: np.ndarray) -> Value:
    """Of `|x|² - 2xy + |y|²`: from a row to its own copy, the root of a rounding error."""
    distances.single |= bool((points != np.round(points)).any())
    return distances


def kernel_sums(sums: Value, kernel: Callable[[Any, Any], Any], points: Any, weights: Any) -> Value:
    """Of `kernel(X, points) @ weights`, whose terms may be millions of times its size."""
    trial = np.asarray(kernel(points[:: max(1, points.shape[0] // _TRIAL_ROWS)], points))
    rounding = np.finfo(np.float64).eps * (np.abs(trial) @ np.abs(weights)).max()
    sums.single |= bool(rounding > DOUBLE_TOLERANCE * np.median(np.abs(trial @ weights)))
    return sums
