"""What is in an ONNX file."""

from tabonnx.inspection.inspection import Inspection
from tabonnx.inspection.reading import inspect
