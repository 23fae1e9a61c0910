"""One module for each file format, with its `Reader` and `Writer`. Each is imported when used."""

from tabonnx.batch.formats.base import (
    Batch,
    Expected,
    Reader,
    Request,
    file_errors,
    read_ahead,
    rows_for,
)
from tabonnx.batch.formats.names import format_of, open_reader
