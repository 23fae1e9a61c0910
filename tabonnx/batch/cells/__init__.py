"""Numbers, bools and times that a file holds as text, read as the model's schema says."""

from tabonnx.batch.cells.base import Parsed, as_strings, is_text, with_gaps
from tabonnx.batch.cells.numbers import NumberColumn
from tabonnx.batch.cells.reader import CellReader
