"""Turn scikit-learn and pandas pipelines into one verified ONNX file, and score tables with it."""

from tabonnx import telemetry

# isort: split

from tabonnx.batch import Summary, score_file, score_frame
from tabonnx.conversion import convert, plug_into_skl2onnx, supported, verify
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
from tabonnx.inspection import Inspection, inspect
from tabonnx.registry import Support, apply, converter, example_of, sample_of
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
    "Inspection",
    "MethodError",
    "Model",
    "ModelFileError",
    "Report",
    "Schema",
    "SchemaError",
    "Summary",
    "Support",
    "TabonnxError",
    "Target",
    "VerificationError",
    "apply",
    "convert",
    "converter",
    "device_of",
    "example_of",
    "infer_schema",
    "inspect",
    "load",
    "plug_into_skl2onnx",
    "providers_for",
    "sample_of",
    "score_file",
    "score_frame",
    "supported",
    "to_device",
    "verify",
]
