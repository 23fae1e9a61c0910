"""Operations on `[N]` tensors of text, exact for all of Unicode.

A result that is text keeps the gaps. A test or a count means nothing at a gap: the caller decides
what goes there.
"""

from tabonnx.frame.text.basics import concatenate, ends_with, fits, glue, holds, starts_with
from tabonnx.frame.text.case import CASE_METHODS, CLASS_TESTS, change_case, class_test, lower
from tabonnx.frame.text.charsets import Charset, uses_arrow
from tabonnx.frame.text.edits import (
    character_at,
    decompose,
    length,
    pad,
    remove_prefix,
    remove_suffix,
    repeat,
    replace_slice,
    sliced,
    strip,
    translate,
    zero_fill,
)
from tabonnx.frame.text.numbers import as_text, float_text, integer_text, to_float, to_integer
from tabonnx.frame.text.parts import (
    Parts,
    count_literal,
    find_all,
    partition,
    split,
    split_from_right,
)
from tabonnx.frame.text.patterns import Pattern, template_of
from tabonnx.frame.text.search import (
    anchored,
    contains,
    count,
    extract,
    find,
    precedes,
    replace,
)
from tabonnx.frame.text.terms import Analyzer, count_terms
