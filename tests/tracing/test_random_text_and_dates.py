"""Random chains of text and date operations agree with pandas, or give no answer."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import tabonnx
from support import assert_equal
from tabonnx.registry.originals import call_original
from tabonnx.runtime.tables import table_for

ZONES = ["Europe/London", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]
CHOICES = {
    "n": ["-3", "-1", "0", "1", "2", "5"],
    "word": ["'a'", "', '", "'ab'", "'é'", "' '", "'1'", "'ß'", "'.'"],
    "pattern": [r"r'\d+'", r"r'[ab]+|É'", r"r'\s+'", r"r'\w\W'", r"r'\S$'", r"r'(?i)ab?'"],
    "group": [r"r'(\d+)'", r"r'^(\w+?)\b'", r"r'([A-Z]\w*)?\.'", r"r',\s*(.+)$'"],
    "zone": [repr(zone) for zone in ZONES],
    "freq": ["'h'", "'15min'", "'D'", "'7s'"],
    "order": ["<", "<=", ">", ">=", "==", "!="],
    "case": ["lower", "upper", "title", "capitalize", "swapcase", "casefold"],
    "test": ["isalpha", "isdigit", "isalnum", "isspace", "islower", "isupper", "istitle"],
    "field": [
        *("year", "quarter", "month", "day", "hour", "minute", "second", "microsecond"),
        *("dayofweek", "dayofyear", "days_in_month", "isocalendar().week", "isocalendar().year"),
    ],
    "flag": ["is_leap_year", "is_month_end", "is_month_start", "is_quarter_end", "is_year_start"],
    "format": ["'%Y-%m-%d'", "'%d/%m/%Y %H:%M'", "'%Y%m%d'", "'%d %b %y, %I:%M:%S %p'"],
    "offset": [
        *("pd.DateOffset(months=<n>)", "pd.DateOffset(years=1, days=<n>)", "pd.offsets.BDay(<n>)"),
        *("pd.offsets.MonthEnd(<n>)", "pd.offsets.QuarterBegin(<n>)", "pd.Timedelta(hours=<n>)"),
    ],
}
# The first form of each kind is a plain column.
GRAMMAR = {
    "text": [
        *("df.name", "df.note", "df.tag.astype(str)", "<text>.str.<case>()", "<text>.str.strip()"),
        *("<text>.str.lstrip(<word>)", "<text>.str[<n>:]", "<text>.str[:<n>]", "<text>.str[<n>]"),
        *("<text>.str.split(<word>).str[<n>]", "<text>.str.split().str[<n>]", "<text>.str[::-1]"),
        *("<text>.str.rsplit(<word>, n=1).str[0]", "<text>.str.split().str.join('_')"),
        *("<text>.str.replace(<word>, <word>)", "<text>.str.replace(<pattern>, '#', regex=True)"),
        *("<text>.str.extract(<group>, expand=False)", "<text>.str.findall(<pattern>).str[<n>]"),
        *("<text>.str.zfill(4)", "<text>.str.center(7, '*')", "<text>.str.removesuffix(<word>)"),
        *("(<text> + <word> + <text>)", "<text>.str.cat(<text>, sep='-', na_rep='?')"),
        *("<text>.fillna(<word>)", "<text>.map(lambda s: s.<case>()[:3], na_action='ignore')"),
        *("<date>.dt.day_name()", "<date>.dt.month_name()", "<date>.dt.strftime(<format>)"),
    ],
    "date": [
        *("df.sent", "df.due", "pd.to_datetime(df.iso)", "<zoned>.dt.tz_localize(None)"),
        *("(<date> + <offset>)", "(<date> - <span>)", "<date>.dt.normalize()"),
        *("<date>.dt.floor(<freq>)", "<date>.dt.ceil(<freq>)", "<date>.dt.round(<freq>)"),
        "pd.to_datetime(df.typed, format='%d/%m/%Y', errors='coerce')",
        "pd.to_datetime(df.units * 10**7, unit='s')",
    ],
    "zoned": [
        *(
            "df.local",
            "<zoned>.dt.tz_convert(<zone>)",
            "(<zoned> + <offset>)",
            "(<zoned> + <span>)",
        ),
        "<date>.dt.tz_localize(<zone>, ambiguous='NaT', nonexistent='shift_forward')",
        "<date>.dt.tz_localize(<zone>, ambiguous=False, nonexistent='NaT')",
        *("<date>.dt.tz_localize(<zone>)", "<zoned>.dt.normalize()"),
    ],
    "span": [
        *("df.wait", "(<date> - <date>)", "(<zoned> - <zoned>)", "(<span> * <n>)", "(<span> / 7)"),
        *("(<span> * 0.3)", "<span>.abs()", "(-<span>)", "(<span> % pd.Timedelta('5h'))"),
        *("pd.to_timedelta(df.units, unit='D')", "pd.to_timedelta(df.amount, unit='h')"),
    ],
    "result": [
        *("<text>", "<text>", "<text>.str.len()", "<text>.str.count(<pattern>)"),
        *("<text>.str.find(<word>)", "<text>.str.split(<word>).str.len()", "<text>.str.<test>()"),
        *("<text>.str.contains(<pattern>)", "<text>.str.contains(<word>, case=False, regex=False)"),
        *("<text>.str.match(<pattern>, na=False)", "<text>.str.fullmatch(<pattern>)"),
        *("<text>.str.startswith(<word>)", "<text>.str.endswith((<word>, <word>), na=True)"),
        *("(<text> <order> <word>)", "(<text> == <text>)", "<text>.isin([<word>, <word>, 'AB'])"),
        *("pd.to_numeric(<text>, errors='coerce')", "df.amount.round(2).astype(str)"),
        *("<date>", "<zoned>", "<span>", "<date>.dt.<field>", "<zoned>.dt.<field>"),
        *("<date>.dt.<flag>", "<zoned>.dt.<flag>", "<span>.dt.days", "<span>.dt.seconds"),
        *("<span>.dt.total_seconds()", "(<span> / <span>)", "(<span> // pd.Timedelta('1D'))"),
        *("(<date> <order> <date>)", "(<zoned> <order> '2021-03-28 02:00')"),
        "<date>.apply(lambda t: t.year * 100 + t.month if t.weekday() < 5 else 0)",
    ],
}
PIECES = [*"aabAB  ,.-01\n", *"ßİΣǅéÉ'　٣😀", ", ", "ab", "Mr. ", "12", "nan"]
# Around changes of daylight saving, the leap day, and the start of 1970.
MOMENTS = pd.to_datetime(["2021-03-28", "2021-10-31", "2021-03-14", "2020-02-29", "1969-12-31"])


def expression(rng, kind="result", depth=4):
    forms = CHOICES.get(kind) or GRAMMAR[kind][: None if depth > 0 else 1]
    return re.sub(r"<(\w+)>", lambda slot: expression(rng, slot[1], depth - 1), rng.choice(forms))


def table(rows, seed, pieces):
    rng = np.random.default_rng(seed)

    def texts():
        return ["".join(rng.choice(pieces, rng.integers(0, 7))) for _ in range(rows)]

    def times(unit):
        near = rng.choice(MOMENTS.as_unit("s").asi8, rows) + rng.integers(0, 20, rows) * 1800
        seconds = np.where(rng.random(rows) < 0.5, near, rng.integers(-2.2e9, 4e9, rows))
        return pd.Series(seconds.astype("datetime64[s]")).dt.as_unit(unit)

    df = pd.DataFrame(
        {
            "name": pd.Series(texts(), dtype="str"),
            "note": pd.Series(texts(), dtype=object),
            "tag": pd.Categorical(texts()),
            "sent": times("ns") + pd.to_timedelta(rng.choice([0, 1, 999_999_999], rows)),
            "due": times("s"),
            "local": times("us").dt.tz_localize("UTC").dt.tz_convert(ZONES[0]),
            "wait": pd.to_timedelta(rng.integers(-(10**9), 10**9, rows), unit="ms"),
            "iso": times("s").dt.strftime("%Y-%m-%d %H:%M:%S"),
            "typed": times("s").dt.strftime("%d/%m/%Y"),
            "amount": rng.normal(0, 50, rows).round(3),
        }
    )
    df.loc[1::9, "typed"] = rng.choice(["31/02/2021", "1/2/2021", "soon", ""], len(df[1::9]))
    gaps = rng.random(df.shape) < 0.1
    gaps[[0, -1]] = False
    return df.mask(gaps).assign(units=rng.integers(-300, 300, rows))


SAMPLE = table(12, 0, ["ab", "Mr. ", ", ", "12", " a"])
ROWS = table(300, 1, PIECES)


def outcome(code):
    """The share of rows that are answered, each as pandas answers it."""
    function = eval(f"lambda df: pd.DataFrame({{'result': {code}}})")
    try:
        model = tabonnx.convert(function, SAMPLE)
    except tabonnx.ConversionError as error:
        # Verification may find that pandas fails on a row alone, but never a wrong answer.
        if isinstance(error, tabonnx.VerificationError):
            assert "Can only use .str accessor" in str(error), code
        return 0.0
    answered = ROWS[model.plan.rejected(table_for(model.metadata, ROWS)) < 0]
    assert_equal(model.transform(answered), call_original(function, "transform", answered))
    return len(answered) / len(ROWS)


@pytest.mark.parametrize("first", [0, 20])
def test_random_expressions(first):
    shares = [outcome(expression(random.Random(seed))) for seed in range(first, first + 20)]
    assert np.mean(shares) > 0.7
