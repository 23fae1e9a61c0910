"""DuckDB, which reads and writes JSON."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    """In memory, on one thread, and with no way to fetch an extension."""
    config: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}
    connection = duckdb.connect(config=config)
    connection.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def as_os_errors() -> Iterator[None]:
    """So that they are reported as any other trouble with the file."""
    try:
        yield
    except duckdb.Error as error:
        raise OSError(str(error).splitlines()[0]) from error
