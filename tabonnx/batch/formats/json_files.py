"""JSON Lines: one object on each line. A key that a record lacks is a gap."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.columns import folded
from tabonnx.batch.formats import base, database, json_arrays
from tabonnx.batch.formats.base import Batch, Request, SourceFile
from tabonnx.errors import DataFileError, InputError

_BLOCK_CHARACTERS = 4 << 20
_IS_RECORD = "json_valid(line) AND starts_with(ltrim(line, ' \t'), '{')"
_RECORDS = f"(SELECT CASE WHEN {_IS_RECORD} THEN line END AS line FROM lines)"
_TOO_LONG_FOR_FLOAT, _TOO_LONG_FOR_INT64 = 16, 19  # digits
# Among numbers in quotes, which may be in any notation, 1.234 is respelt 1234e-3.
_WITHOUT_POINT = r"""
    CASE WHEN json_type(line, $pointers)[{j}] = 'DOUBLE' AND contains(cells[{j}], '.')
    THEN replace(split_part(cells[{j}], 'e', 1), '.', '') || 'e' || (
        coalesce(try_cast(split_part(cells[{j}], 'e', 2) AS BIGINT), 0)
        - length(regexp_extract(cells[{j}], '\.([0-9]+)', 1))
    ) ELSE cells[{j}] END
"""
# Python writes the gap of a pandas text column as a bare NaN.
_WITHOUT_NAN = (
    "if(cells[{j}] = 'NaN' AND json_type(line, $pointers)[{j}] = 'DOUBLE', NULL, cells[{j}])"
)
_NUMBERS = ("BIGINT", "UBIGINT", "HUGEINT", "DOUBLE")
_NO_DATA = re.compile(r"|```\w*|//.*")  # a code fence or a comment
_NOT_A_RECORD = "the line is not a JSON object; JSON Lines has one on each line"
# The type of a column whose cells are JSON already.
_VERBATIM = pa.struct({"tabonnx.json": pa.string()})
_TEXT_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(-?)((?i:nan|inf(?:inity)?))')


class Reader(base.Reader):
    """The file is read twice, since the last record may bring a new key or a wider type."""

    textual = True

    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        with source.opened() as (_, content):
            self._is_spread = json_arrays.is_spread(
                io.TextIOWrapper(content, "utf-8-sig").read(999)
            )
        types: Any = "NULL"
        self._digits = 0
        facts = f"json_group_structure(line::JSON), {_most_digits('line')}"
        for structure, digits in self._surveyed(f"SELECT {facts} FROM lines WHERE {_IS_RECORD}"):
            if isinstance(found := json.loads(structure or "null"), dict):
                types, self._digits = _merged(types, found), max(self._digits, digits)
        if not isinstance(types, dict):
            raise DataFileError(
                f"Cannot read {self.path}: no line is a JSON object with keys. JSON Lines has one "
                "record on each line."
            )
        self._types, self.names = types, list(types)
        self.own_numbers = {name for name, kind in types.items() if kind in _NUMBERS}

    def _surveyed(self, query: str, **parameters: Any) -> Iterator[tuple[Any, ...]]:
        """A query's one row for each block, as DuckDB would hold all lines for one structure."""
        with database.as_os_errors(), database.connect() as connection:
            for lines, _ in self._blocks(1 << 30):
                connection.register("lines", pa.table({"line": lines}))
                yield from connection.execute(query, parameters).fetchall()

    def _batches(self, request: Request) -> Iterator[Batch]:
        names = request.names
        self._require_one_spelling(request)
        if nested := [n for n in request.fields if isinstance(self._types[n], dict | list)]:
            raise OSError(
                f"the key {nested[0]!r} holds objects or lists, and the model takes one value for "
                "each record. From pandas, write with orient='records'"
            )
        types = self._kept_types(request.kept)
        parameters: dict[str, Any] = {"pointers": _pointers(names)}
        selected = []
        for j, name in enumerate(names, 1):
            field = request.fields.get(name)
            if types.get(name, "VARCHAR") != "VARCHAR":
                selected.append(f"json_transform(cells[{j}], $type_{j})")
                parameters[f"type_{j}"] = json.dumps(types[name])
            elif field and field.kind != "text" and self._types[name] == "JSON":
                selected.append(_WITHOUT_POINT.format(j=j))
            elif field and field.kind == "text" and self._types[name] in ("JSON", "DOUBLE"):
                selected.append(_WITHOUT_NAN.format(j=j))
            else:
                selected.append(f"cells[{j}]")
        # One type cannot hold these as they are: 1 beside 1.5, or objects with different keys.
        verbatim = [
            n for n in request.kept if request.verbatim and not self._is_uniform(n, types[n])
        ]
        selected += [
            f"json_extract(line, $pointers)[{names.index(n) + 1}]::VARCHAR" for n in verbatim
        ]
        query = f"""
            SELECT {", ".join(selected)}, cells IS NOT NULL
            FROM (SELECT line, json_extract_string(line, $pointers) AS cells FROM {_RECORDS})
        """
        done, connection = 0, database.connect()
        for lines, share in self._blocks(request.size):
            with database.as_os_errors():
                connection.register("lines", pa.table({"line": lines}))
                table = pa.table(connection.sql(query, params=parameters))
            is_record = table.column(-1).to_numpy()
            others = {int(i): lines[i].as_py().strip() for i in np.flatnonzero(~is_record)}
            broken = [
                InputError(f"{_NOT_A_RECORD}: {text[:80]!r}.", row=done + i, value=text)
                for i, text in others.items()
                if not _NO_DATA.fullmatch(text)
            ]
            *columns, _ = table.filter(is_record).columns
            as_json = {
                name: pa.StructArray.from_arrays([column.combine_chunks()], fields=list(_VERBATIM))
                for name, column in zip(verbatim, columns[len(names) :])
            }
            rows = done + np.flatnonzero(is_record)
            done += len(lines)
            table, n_empty = pa.table(columns[: len(names)], names), len(others) - len(broken)
            yield Batch(table, rows, share, broken, n_empty, verbatim=as_json)

    def place(self, row: int) -> str:
        return f"{'record' if self._is_spread else 'line'} {row + 1} of {self.path}"

    def _require_one_spelling(self, request: Request) -> None:
        """A record that has Price for price would be scored as if it had a gap."""
        others = {folded(name): name for name in self.names if name not in request.names}
        for name in (name for name in request.fields if folded(name) in others):
            other = others[folded(name)]
            query = f"SELECT bool_or(json_exists(line, $keys) = [false, true]) FROM {_RECORDS}"
            if any(lacks for (lacks,) in self._surveyed(query, keys=_pointers([name, other]))):
                raise OSError(f"some records have the key {other!r} for {name!r}. Rename it")

    def _kept_types(self, kept: Sequence[str]) -> dict[str, Any]:
        digits = dict.fromkeys(kept, self._digits)
        if self._digits and (mixed := [n for n in kept if "DOUBLE" in str(self._types[n])]):
            tests = ", ".join(_most_digits(f"cells[{j + 1}]") for j in range(len(mixed)))
            cells = f"SELECT json_extract_string(line, $pointers) AS cells FROM {_RECORDS}"
            found = self._surveyed(f"SELECT {tests} FROM ({cells})", pointers=_pointers(mixed))
            digits |= {
                name: max(filter(None, most), default=0) for name, most in zip(mixed, zip(*found))
            }
        return {name: _widened(self._types[name], digits[name]) for name in kept}

    def _is_uniform(self, name: str, kind: Any) -> bool:
        return kind in ("BIGINT", "UBIGINT", "BOOLEAN") or self._types[name] == "VARCHAR"

    def _blocks(self, size: int) -> Iterator[tuple[pa.Array, float]]:
        with self.source.opened() as (raw, content):
            text = io.TextIOWrapper(content, "utf-8-sig")
            for lines in (
                json_arrays.blocks_of_lines(text, _BLOCK_CHARACTERS)
                if self._is_spread
                else iter(lambda: text.readlines(_BLOCK_CHARACTERS), [])
            ):
                for start in range(0, len(lines), size):
                    yield (
                        pa.array(lines[start : start + size], pa.string()),
                        raw.tell() / raw.size(),
                    )


def _most_digits(text: str) -> str:
    """SQL for which of the two limits the longest integer in some JSON reaches, if either."""
    short, long = (
        rf"regexp_matches({text}, '(^|[:,[])\s*-?[0-9]{{{digits}}}')"
        for digits in (_TOO_LONG_FOR_FLOAT, _TOO_LONG_FOR_INT64)
    )
    limit = f"if({long}, {_TOO_LONG_FOR_INT64}, {_TOO_LONG_FOR_FLOAT})"
    return f"max(CASE WHEN {short} THEN {limit} ELSE 0 END)"


def _pointers(names: Sequence[str]) -> list[str]:
    return ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]


def _merged(one: Any, other: Any) -> Any:
    """The structure of two blocks together, as DuckDB would find it."""
    if one == other or "NULL" in (one, other):
        return other if one == "NULL" else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _merged(one.get(key, "NULL"), other.get(key, "NULL")) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_merged(one[0], other[0])]
    if one in _NUMBERS and other in _NUMBERS:
        return "DOUBLE" if "DOUBLE" in (one, other) else "HUGEINT"
    return "JSON"


def _widened(kind: Any, digits: int) -> Any:
    """Numbers are text where no one type holds them all, and so is a key of mixed types."""
    if isinstance(kind, dict):
        if len(set(map(str.lower, kind))) < len(kind):  # DuckDB's names ignore case
            return "VARCHAR"
        return {key: _widened(inner, digits) for key, inner in kind.items()}
    if isinstance(kind, list):
        return [_widened(inner, digits) for inner in kind]
    if kind in ("UBIGINT", "HUGEINT") and digits < _TOO_LONG_FOR_INT64:
        return "BIGINT"
    is_lossy = kind == "DOUBLE" and digits >= _TOO_LONG_FOR_FLOAT
    return "VARCHAR" if is_lossy or kind in ("JSON", "NULL", "HUGEINT") else kind


class Writer:
    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, suffix: str) -> None:
        self._sink = sink
        self._database = database.connect()
        self.close = self._database.close

    def write(self, table: pa.Table) -> None:
        # Columns go by position, since DuckDB's names ignore case.
        columns = {f"c{j}": _for_json(column) for j, column in enumerate(table.columns)}
        pairs = ", ".join(
            f"?, {name}{'::JSON' * (kind == _VERBATIM)}"
            for name, kind in zip(columns, table.schema.types)
        )
        query = f"SELECT json_object({pairs})::VARCHAR || chr(10) FROM scores"
        with database.as_os_errors():
            self._database.register("scores", pa.table(columns))
            lines = pa.table(self._database.sql(query, params=table.column_names)).column(0)
        is_finite = all(map(_is_finite, table.columns))
        for chunk in lines.chunks:
            whole = pa.ListArray.from_arrays([0, len(chunk)], chunk.cast(pa.string()))
            text = pc.binary_join(whole, "")[0].as_buffer()
            self._sink.write(text if is_finite else _TEXT_OR_NOT_FINITE.sub(_as_valid_json, text))


def _for_json(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == _VERBATIM:
        return column.flatten()[0]
    if not pa.types.is_floating(column.type):
        return column
    return pc.if_else(pc.is_nan(column), None, column)


def _is_finite(column: pa.ChunkedArray) -> bool:
    """Whether it is sure to be written with no NaN or Infinity, which JSON lacks."""
    kind = column.type
    if kind == _VERBATIM:
        return not pc.any(
            pc.match_substring_regex(column.flatten()[0], r"(?i)(^|[:,\[])-?(nan|inf)")
        ).as_py()
    if pa.types.is_floating(kind):
        return not pc.any(pc.is_inf(column)).as_py()
    return not re.search("float|double", str(kind))


def _as_valid_json(token: re.Match[bytes]) -> bytes:
    if token[2] is None:
        return token[0]
    return b"null" if token[2].lower() == b"nan" else b'"%sinf"' % token[1]
