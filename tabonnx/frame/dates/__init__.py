"""Operations on columns of dates and durations, with pandas' rules for gaps, units and zones."""

from tabonnx.frame.dates.arithmetic import (
    add,
    compare,
    divide,
    is_time,
    multiply,
    remainder,
    rounded,
    subtract,
    unary,
    whole_times,
)
from tabonnx.frame.dates.assembly import durations, from_parts
from tabonnx.frame.dates.fields import (
    DATE_FIELDS,
    DURATION_FIELDS,
    Calendar,
    components,
    day_name,
    field,
    formatted,
    iso_calendar,
    month_name,
    total_seconds,
)
from tabonnx.frame.dates.parsing import ISO_FORMATS, PLAIN_FORMATS, parse, parse_duration
from tabonnx.frame.dates.times import Times, whole_numbers
from tabonnx.frame.dates.zones import localize, wall_clock
