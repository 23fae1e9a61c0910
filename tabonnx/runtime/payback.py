"""When it pays to load Numba and the kernels, which takes longer than most calls do."""

from __future__ import annotations

import sys

_SECONDS_TO_LOAD = 0.12  # well short of the truth, since more calls tend to follow


class Payback:
    """One model's tally of the time that kernels would have saved it."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.has_paid = engine == "numba"
        self._forgone = 0.0

    def use_kernel(self, seconds_saved: float) -> bool:
        """Whether to do some work in a kernel, which would save this much once it is loaded."""
        if self.engine != "auto":
            return self.has_paid
        if seconds_saved > 0 and not self.has_paid:
            self._forgone += seconds_saved
            is_loaded = "tabonnx.runtime.kernel" in sys.modules
            self.has_paid = is_loaded or self._forgone >= _SECONDS_TO_LOAD
        return self.has_paid and seconds_saved > 0
