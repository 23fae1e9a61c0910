"""Turn scikit-learn and pandas pipelines into one verified ONNX file, and score tables with it."""

from tabonnx import telemetry  # noqa: F401  (it must run before onnxruntime is imported)

# isort: split

from tabonnx.conversion import convert, verify
from tabonnx.errors import (
    ConversionError,
    DataFileError,
    Declined,
    DeviceError,
    InputError,
    MethodError,
    ModelFileError,
    SchemaError,
    TabonnxError,
    VerificationError,
)
from tabonnx.frame import Column, Frame
from tabonnx.registry import apply, converter, example_of
from tabonnx.runtime.devices import device_of, providers_for, to_device
from tabonnx.runtime.model import Model, load
from tabonnx.schema import Field, Schema, infer_schema
from tabonnx.targets import Target
from tabonnx.verification import Report

__all__ = [
    "Column",
    "ConversionError",
    "DataFileError",
    "Declined",
    "DeviceError",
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
    "device_of",
    "example_of",
    "infer_schema",
    "load",
    "providers_for",
    "to_device",
    "verify",
]
