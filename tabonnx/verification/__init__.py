"""Checking a model against its original."""

from tabonnx.verification.checking import check_conversion, check_model, check_target
from tabonnx.verification.known_rows import with_known_answers
from tabonnx.verification.report import Report
