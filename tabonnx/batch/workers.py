"""A model on its way to worker processes, each of which builds it once."""

from __future__ import annotations

import hashlib
import pickle
import threading
from dataclasses import dataclass, field
from typing import Any

from tabonnx.batch.scorer import Scorer
from tabonnx.runtime.model import Model

_MOST_MODELS_HELD = 4

_built: dict[str, Scorer] = {}
_building = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    key: str
    content: bytes = field(repr=False)

    @classmethod
    def of(cls, scorer: Scorer) -> Parcel:
        """The engine runs a task on each core, so the model gets one thread."""
        settings: dict[str, Any] = {**scorer.model.settings, "threads": 1}
        model = Model(scorer.model.proto, **settings)
        content = pickle.dumps((model, scorer.methods))
        return cls(hashlib.sha256(content).hexdigest()[:32], content)

    def opened(self) -> Scorer:
        with _building:
            if (scorer := _built.pop(self.key, None)) is None:
                scorer = Scorer(*pickle.loads(self.content))
            _built[self.key] = scorer
            if len(_built) > _MOST_MODELS_HELD:
                del _built[next(iter(_built))]
            return scorer
