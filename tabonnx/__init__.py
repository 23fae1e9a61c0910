"""Turn scikit-learn and pandas pipelines into one verified ONNX file, and score tables with it."""

from tabonnx import telemetry  # noqa: F401  (it must run before onnxruntime is imported)

# isort: split

from tabonnx.conversion import convert, verify
from tabonnx.errors import (
    ConversionError,
    Declined,
    InputError,
    MethodError,
    ModelFileError,
    SchemaError,
    TabonnxError,
    VerificationError,
)
from tabonnx.frame import Column, Frame
from tabonnx.registry import apply, converter, example_of
from tabonnx.runtime.model import Model, load
from tabonnx.schema import Field, Schema, infer_schema
from tabonnx.targets import Target
from tabonnx.verification import Report

__all__ = [
    "Column",
    "ConversionError",
    "Declined",
    "Field",
    "Frame",
    "InputError",
    "MethodError",
    "Model",
    "ModelFileError",
    "Report",
    "Schema",
    "SchemaError",
    "TabonnxError",
    "Target",
    "VerificationError",
    "apply",
    "convert",
    "converter",
    "example_of",
    "infer_schema",
    "load",
    "verify",
]
