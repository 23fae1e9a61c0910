"""Scores a `Forest` with Numba kernels that are compiled once for all models.

Every value is first reduced to a bin (`binning`), and every split to the bins that it sends left
(`conditions`). Then `sweep` or `walk` finds each row's leaves, and `leaves` adds them up.
"""

from tabonnx.runtime.kernel.compiled import CompiledForest

__all__ = ["CompiledForest"]
