"""Converters: declaring them, choosing one for a step, and walking a model with them."""

from tabonnx.registry.converters import METHODS, converter
from tabonnx.registry.findings import evidence
from tabonnx.registry.process_state import quietly
from tabonnx.registry.support import StepSupport, Support
from tabonnx.registry.walk import (
    apply,
    as_left,
    converted_by,
    example_of,
    hand_back,
    overwrite,
    sample_of,
)
