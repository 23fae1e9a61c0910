"""Named, typed, symbolic columns. Each column operation is written here once, for converters
and for traced code alike."""

from tabonnx.frame.column import Column, is_gap
from tabonnx.frame.frame import Frame, Result
from tabonnx.frame.summation import Summation
from tabonnx.frame.text import Analyzer, count_terms
