"""The versioned JSON that a file carries beside its graph."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cache, cached_property
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import onnx

from tabonnx import display
from tabonnx.errors import ConversionError, ModelFileError
from tabonnx.schema import Field

KEY = "tabonnx"
FORMAT_VERSION = 2  # format 1 lacks some entries, whose defaults describe it
MOST_CHARACTERS = 100_000_000


@dataclass(frozen=True)
class ResultType:
    """The dtype in which the original returns a column."""

    dtype: str  # a NumPy or pandas name; for a category, that of its labels
    category: bool = False
    categories: list[Any] | None = None  # as the tensor holds them, where the model fixes them
    ordered: bool = False
    intervals: str | None = None  # the closed side, where categories are [left, right] pairs


@dataclass(frozen=True)
class Layout:
    """How graph outputs are put together into what a method of the original returns."""

    container: str  # vector, array, sparse_matrix, sparse_array, series, frame, polars or list
    tensors: list[str] = field(default_factory=list)  # one for all columns, or one for each
    types: list[ResultType] = field(default_factory=list)  # likewise
    columns: list[Any] | None = None
    items: list[Layout] = field(default_factory=list)  # of a list

    @cached_property
    def all_tensors(self) -> list[str]:
        return self.tensors + [name for item in self.items for name in item.all_tensors]

    @cached_property
    def is_float64_array(self) -> bool:
        """Of one tensor, which then needs no putting together."""
        is_array = self.container in ("vector", "array") and len(self.tensors) == 1
        return is_array and [kind.dtype for kind in self.types] == ["float64"]


@dataclass(frozen=True)
class Rule:
    """A reason to reject a row. It owns one row of the `rejected` tensor for each of `columns`."""

    step: str
    reason: str
    columns: list[list[str]]  # the inputs that each test reads; empty where they are many
    original_raises: bool = True  # otherwise the original answers, and the graph cannot


@dataclass(frozen=True)
class Rejection:
    """Where the graph decides that a row must not be answered."""

    rejected: str  # bool tensor, [tests, N]
    gate: str  # the tensor through which every output passes, and which fails the run
    rules: list[Rule]


@dataclass(frozen=True)
class Conditions:
    """What a table must meet for the original to answer each of its rows as the graph does."""

    absent_columns: list[str] = field(default_factory=list)  # patterns that no other name may match
    index: str | None = None  # "unique", or "default" for 0, 1, 2 and so on
    no_stored_zeros: bool = False  # in a sparse matrix


@dataclass(frozen=True)
class Step:
    """One estimator or function of the original, and how it was converted."""

    path: str
    kind: str
    method: str
    route: str  # tabonnx, custom, skl2onnx or traced
    fingerprint: str  # of the graph up to and including this step

    def __str__(self) -> str:
        return step_name(self.path, self.kind)


def steps_table(steps: list[Step]) -> str:
    """As HTML, with one row for each step that does more than hold other steps."""
    holders = {step.path.rpartition("/")[0] for step in steps if step.path}
    leaves = [step for step in steps if step.path not in holders or step.route != "tabonnx"]
    rows = dict.fromkeys((step.path or "(whole)", step.kind, step.route) for step in leaves)
    return display.table("Steps", ["step", "kind", "converted by"], rows)


def step_name(path: str, kind: str) -> str:
    return f"{path!r} ({kind})" if path else kind


@dataclass(frozen=True)
class Metadata:
    inputs: list[Field]
    methods: dict[str, Layout]
    columns: list[str] | None = None  # of the sample, used or not; None for an array
    classes: Any = None  # see `encode_labels`
    estimator_type: str | None = None  # as in scikit-learn's tags
    feature_names_out: list[str] | None = None
    rejection: Rejection | None = None
    steps: list[Step] = field(default_factory=list)
    conditions: Conditions | None = None
    dtypes: dict[str, str] = field(default_factory=dict)  # of the sample, by input
    # Texts such as NA that the sample held, by input, which a CSV file then does not mean as gaps.
    gap_words: dict[str, list[str]] = field(default_factory=dict)
    single_precision: bool = False  # the original computes some output in float32
    # By method, whether it does so for each column, unless that is the same for all outputs.
    single_columns: dict[str, list[bool]] = field(default_factory=dict)
    row_bytes: int = 0  # of the widest tensor, which bounds the size of a chunk
    versions: dict[str, str] = field(default_factory=dict)
    known_rows: dict[str, list[Any]] = field(default_factory=dict)  # synthetic, by input
    known_answers: dict[str, list[Any]] = field(default_factory=dict)  # to those, by output

    @cached_property
    def input_names(self) -> list[str]:
        return [field.name for field in self.inputs]

    def write(self, proto: onnx.ModelProto) -> None:
        content = {"format": FORMAT_VERSION, **asdict(self)}
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
        if len(text) > MOST_CHARACTERS:
            raise ConversionError(f"The metadata would be over {MOST_CHARACTERS:,} characters.")
        onnx.helper.set_model_props(proto, {KEY: text})

    @classmethod
    def read(cls, proto: onnx.ModelProto) -> Metadata | None:
        """None for a file that tabonnx did not write."""
        text = next((entry.value for entry in proto.metadata_props if entry.key == KEY), None)
        if text is None:
            return None
        if len(text) > MOST_CHARACTERS:
            raise ModelFileError(f"its metadata is over {MOST_CHARACTERS:,} characters.")
        try:
            content = json.loads(text)
            version = content.pop("format")
            if version > FORMAT_VERSION:
                raise ModelFileError(
                    f"it has format version {version}, and this tabonnx reads up to "
                    f"{FORMAT_VERSION}. Upgrade tabonnx."
                )
            return _typed(content, cls)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ModelFileError(f"its metadata is damaged ({error!r}).") from error


_hints = cache(get_type_hints)


def _typed(content: Any, hint: Any) -> Any:
    """JSON as the annotated type, or a TypeError."""
    if hint is Any or type(content) is hint:
        return content
    kind, parts = get_origin(hint), get_args(hint)
    if kind is UnionType:
        return None if content is None else _typed(content, parts[0])
    if kind is list and type(content) is list:
        return content if parts[0] is Any else [_typed(item, parts[0]) for item in content]
    if kind is dict and type(content) is dict:
        return {name: _typed(item, parts[1]) for name, item in content.items()}
    if isinstance(hint, type) and is_dataclass(hint) and type(content) is dict:
        return hint(**{name: _typed(item, _hints(hint)[name]) for name, item in content.items()})
    raise TypeError(f"{content!r:.40} is not {hint}")


def encode_labels(labels: Any) -> Any:
    """An array of class labels, or a list of such arrays, as JSON."""
    if isinstance(labels, list) and all(np.ndim(part) == 1 for part in labels):
        return [encode_labels(part) for part in labels]
    array = np.asarray(labels)
    values = array.astype("int64") if array.dtype.kind in "mM" else array
    return {"dtype": str(array.dtype), "values": [plain(value) for value in values]}


def decode_labels(entry: Any) -> Any:
    if isinstance(entry, list):
        return [decode_labels(part) for part in entry]
    return np.array(entry["values"], dtype=entry["dtype"])


def plain(label: Any) -> Any:
    """A class label or a column name in a form that JSON holds."""
    if isinstance(label, tuple):
        return [plain(part) for part in label]
    label = label.item() if isinstance(label, np.generic) else label
    is_number = isinstance(label, int) or (isinstance(label, float) and np.isfinite(label))
    return label if label is None or is_number else str(label)
