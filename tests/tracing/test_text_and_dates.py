"""Text and date code as people write it."""

import datetime
import logging
import re
import time
import unicodedata

import numpy as np
import pandas as pd
import pytest

import tabonnx
from support import OLD_PANDAS, assert_same, operators

ROWS = pd.DataFrame(
    {
        "who": ["Brontë, Ms. Emily", " o'NEIL,  Mr. Seán ", "Straße, Dr. İpek", None, "X, Y. Z"],
        "mail": ["a.b@Example.org", "c@post.de", "dd@post.de", "e@f.co.uk", None],
        "price": ["$1,200.50", "$7", "$0.25", None, "$13"],
        "code": ["12", "-7", "0031", "4", "900"],
        "iso": ["2021-03-28", "1969-12-31", "2020-02-29", None, "1900-03-01"],
        "stamp": [
            "2021-03-28T00:59:59.5+01:00",
            "1969-12-31T23:00:00.25-03:30",
            "2021-10-31T01:30:00.000001+00:00",
            None,
            "2037-01-01T12:00:00.0+05:45",
        ],
        "clock": ["08:15:00", "23:59:59", "0:00:01", None, "2 days 01:00:00"],
        "when": pd.to_datetime(
            ["2021-03-28 00:30", "1965-01-03 23:59", "2021-10-31 05:00", None, "2024-12-30 12:00"]
        ),
        "year": [2021, 1969, 2020, 2000, 1900],
        "day": [28, 31, 29, 1, 1],
        "month": [3, 12, 2, 1, 3],
    }
)
SAMPLE = ROWS.head(3)
HOLIDAYS = [datetime.date(2021, 3, 28), datetime.date(2024, 12, 30)]
TITLE = re.compile(r"(?P<title>\w+)\.")


def names(df):
    out = df[["year"]].copy()
    out[["last", "rest"]] = df.who.str.split(",", n=1, expand=True)
    return out


def title(name):
    found = TITLE.search(name) if isinstance(name, str) else None
    return found.group("title").lower() if found else "none"


def domain(mail):
    if pd.isna(mail):
        return ""
    user, host = mail.split("@")
    return f"{host.lower()}:{len(user):02d}"


def number_or_zero(cell):
    try:
        return float(cell.lstrip("$"))
    except (ValueError, AttributeError):
        return 0.0


def month_start(moment):
    return moment.replace(day=1, hour=0)


def timed(df):
    start = time.time()
    lengths = df.who.str.len()
    logging.debug(f"{datetime.datetime.now():%H:%M} took {time.time() - start:.2f} s")
    return lengths


def kept_lists(df):
    df = df.assign(parts=df.mail.str.split("."))
    return df.assign(n=df.parts.str.len(), end=df.parts.str[-1])[["n", "end"]]


FEATURES = [
    names,
    timed,
    kept_lists,
    lambda df: df.who.apply(title),
    lambda df: df.mail.apply(domain),
    lambda df: df.price.map(number_or_zero),
    lambda df: df.who.str.extract(r"(?P<last>\w+),\s+(?P<title>\w+)\."),
    lambda df: df.mail.str.split(".", expand=True)[1],
    lambda df: df.mail.str.partition("@"),
    lambda df: df.who.str.split().str[:2].str.join(" "),
    lambda df: df.who.str.replace(r"^\s*(\S+),\s+(.*)", r"\2 \g<1>", regex=True),
    lambda df: df.who.str.normalize("NFKD").str.encode("ascii", "ignore").str.decode("ascii"),
    lambda df: df.who.str.count(r"\b\w+\b"),
    lambda df: df.who.astype("string").str.contains("dr", case=False),
    lambda df: df.mail.astype("category").str.endswith(".de", na=False),
    lambda df: df.price.str.replace(r"[$,]", "", regex=True).astype(float),
    lambda df: pd.to_numeric(df.price.str[1:], errors="coerce"),
    lambda df: df.code.astype(int) + df.code.apply(int),
    lambda df: df.year.astype(str) + "-" + df.month.astype(str).str.zfill(2),
    lambda df: df.who.fillna("").apply(lambda s: " ".join(s.title().split())),
    lambda df: df.who.fillna("").apply(lambda s: "Dr." in s.split() or s[:1] in "AX"),
    lambda df: df.who.fillna("").apply(lambda s: len(re.findall("[A-Z]", re.sub(r"M.\.", "", s)))),
    lambda df: df.who.fillna("").map(lambda s: unicodedata.normalize("NFD", s).upper()),
    lambda df: df.apply(lambda row: "{}/{:3d}".format(row.code, row.month), axis=1),  # noqa: UP032
    lambda df: pd.to_datetime(df.iso).dt.isocalendar(),
    lambda df: pd.to_datetime(df.iso, format="ISO8601").dt.day_name().str[:3].str.upper(),
    lambda df: pd.to_datetime(df.stamp, utc=True).dt.tz_convert("America/St_Johns").dt.minute,
    lambda df: pd.to_datetime(df[["year", "month", "day"]]) - df.when,
    lambda df: pd.to_datetime(df.year * 10000 + df.month * 100 + df.day, format="%Y%m%d"),
    lambda df: pd.to_datetime(df.day, unit="D", origin="1899-12-30"),
    lambda df: pd.to_timedelta(df.clock).dt.components,
    lambda df: df.iso.astype("datetime64[ns]").dt.quarter,
    lambda df: df[["day"]].assign(weekday=pd.DatetimeIndex(df.iso).dayofweek),
    lambda df: df.when.map(month_start),
    lambda df: pd.to_datetime(df.iso.replace("1900-03-01", "2021-13-45"), errors="coerce"),
    lambda df: df.price.replace(r"[$,]", "", regex=True).replace("^1", np.nan, regex=True),
    lambda df: df.when.dt.date.isin(HOLIDAYS),
    lambda df: df.when.dt.date.astype(str).where(df.when.notna(), ""),
    lambda df: df.when.between("2021-01-01", pd.Timestamp("2021-12-31")),
    lambda df: df.when.fillna(pd.Timestamp("2000-01-01")).astype("int64") // 10**6,
    lambda df: (pd.Timestamp("2025-01-01") - df.when) / np.timedelta64(1, "D"),
    lambda df: df.when.dt.strftime("%G-W%V %a %j, %-d %B %I%p"),
    lambda df: df.when.dt.to_period("Q").astype(str).where(df.when.notna(), ""),
    lambda df: df.when.dt.to_period("M").dt.start_time,
    lambda df: df.when.apply(lambda t: t.isocalendar()[1] if pd.notna(t) else -1),
    lambda df: df.when.apply(lambda t: (datetime.datetime(2025, 1, 1) - t).days),
    lambda df: df.iso.fillna("2000-01-01").apply(
        lambda s: datetime.datetime.strptime(s, "%Y-%m-%d").weekday()
    ),
]


@pytest.mark.parametrize("feature", FEATURES, ids=range(len(FEATURES)))
def test_feature(feature):
    # pandas 2 spells a gap out, in a way that depends on the batch, so such rows are rejected.
    spells_gaps = OLD_PANDAS and {"when", "astype", "str"} <= set(feature.__code__.co_names)
    assert_same(feature, *(f[f.when.notna()] if spells_gaps else f for f in (SAMPLE, ROWS)))


@pytest.mark.parametrize(
    "feature",
    [
        lambda df: df.mail.str.strip().str.lower().isin(["c@post.de"]),
        lambda df: df.mail.str.split("@").str[1].str.contains(r"\.(?:de|org)$"),
        lambda df: pd.to_datetime(df.iso).dt.month_name().str[:3],
    ],
)
def test_standard_operators_where_they_suffice(feature):
    assert "Tokenizer" not in operators(assert_same(feature, SAMPLE, ROWS))


class Calendar:
    def __init__(self):
        self.opened = pd.Timestamp.today().normalize()

    @property
    def today(self):
        return pd.Timestamp.today().normalize()


CALENDAR = Calendar()


def test_a_time_that_was_stored_before_is_a_constant():
    assert_same(lambda df: (CALENDAR.opened - df.when).dt.days, SAMPLE, ROWS)


@pytest.mark.parametrize(
    ("feature", "reason"),
    [
        (lambda df: df.mail.str.get_dummies("."), "other rows"),
        (lambda df: df.who.str.replace(r"(a)\1", "", regex=True), "refers back"),
        (lambda df: df.who.str.replace(r"\s*", "", regex=True), "empty"),
        (lambda df: pd.to_datetime(pd.to_datetime(df.iso).dt.strftime("%d/%m/%Y")), "format="),
        (lambda df: df.when.dt.tz_localize("Europe/Paris", ambiguous="infer"), "order of the rows"),
        (lambda df: df.when.astype(str), "other rows"),
        (lambda df: df.when < "now", "clock"),
        (lambda df: (pd.Timestamp.now() - df.when).dt.days, "clock"),
        (lambda df: (pd.to_datetime("today").normalize() - df.when).dt.days, "clock"),
        (lambda df: df.assign(age=datetime.date.today().year - df.year), "clock"),
        (lambda df: df.when.apply(lambda t: (datetime.datetime.now() - t).days), "clock"),
        (lambda df: df.when < pd.to_datetime(arg="today"), "clock"),
        (lambda df: df.when < pd.date_range(end="today", periods=3)[0], "clock"),
        (lambda df: (Calendar().opened - df.when).dt.days, "clock"),
        (lambda df: (CALENDAR.today - df.when).dt.days, "clock"),
    ],
)
def test_refusals(feature, reason):
    with pytest.raises(tabonnx.ConversionError, match=reason):
        tabonnx.convert(feature, SAMPLE)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("lengths", [{"hours": 11}, {"minutes": -700}, {"days": 1, "hours": 11}])
def test_an_offset_of_hours_across_a_change_of_the_clocks(lengths, normalize):
    days = ["2021-06-01 09:00", "2021-03-27 23:30", "2021-03-28 12:00", "2021-10-30 23:30", None]
    rows = pd.DataFrame({"when": pd.to_datetime(days).tz_localize("Europe/Paris")})
    offset = pd.DateOffset(normalize=normalize, **lengths)
    assert_same(lambda df: df.when + offset, rows.head(1), rows)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "feature",
    [
        lambda df: df.when.replace("2024-12-30 12:00", pd.NaT),
        lambda df: df.when.replace({"2024-12-30 12:00": "2000-01-01"}),
        lambda df: df[["when", "mail"]].replace(["2024-12-30 12:00", "e@f.co.uk"], np.nan),
        lambda df: df[["when", "mail"]].replace("", "blank"),
        lambda df: df.when.fillna("2000-01-01"),
        lambda df: df.when.where(df.year > 2000, "2000-01-01"),
    ],
)
def test_a_text_beside_dates_is_a_date_in_their_zone(feature, zone):
    rows = ROWS.assign(when=ROWS.when.dt.tz_localize(zone))
    assert_same(feature, rows.head(3), rows)


@pytest.mark.parametrize(
    ("feature", "cells", "reason"),
    [
        (lambda df: pd.to_datetime(df.iso), {"iso": "2021-02-30"}, "not a date"),
        (lambda df: pd.to_datetime(df.iso, errors="coerce"), {"iso": "1 May 2021"}, "not a date"),
        (lambda df: df.mail.str.split("@", expand=True), {"mail": "a@b@c"}, "2 columns"),
        (
            lambda df: df.when.dt.tz_localize("Europe/London"),
            {"when": pd.Timestamp("2021-03-28 01:30")},
            "skipped",
        ),
    ],
)
def test_rejected_rows(feature, cells, reason):
    with pytest.raises(tabonnx.InputError, match=reason):
        tabonnx.convert(feature, SAMPLE).transform(SAMPLE.assign(**cells))


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.parametrize(
    "feature",
    [
        lambda df: df.when.dt.time.between(datetime.time(0, 30), datetime.time(5)),
        lambda df: df.when.dt.time.isin([datetime.time(12), "05:00:00"]),
        lambda df: df.when.apply(lambda when: when.time() >= datetime.time(12)),
    ],
)
def test_times_of_day_compare(feature, zone):
    rows = ROWS.assign(when=ROWS.when.dt.tz_localize(zone)).dropna(subset="when")
    assert_same(feature, rows.head(1), rows)
