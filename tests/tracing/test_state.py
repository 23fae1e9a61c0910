"""State that passes between rows or calls is refused, unless nothing depends on it."""

import datetime
import itertools
import logging
import random
import time

import numpy as np
import pandas as pd
import pytest

import tabonnx
from support import assert_same

X = pd.DataFrame(
    {"level": [3.5, 20, 41], "day": pd.to_datetime(["2022-05-13", None, "2020-01-01"])}
)
LATER = X.assign(level=[999, -1, np.nan])
seen = 0


def column(df, cells):
    return pd.Series(cells, df.index)


def closure(df):
    last = 0.0

    def fill(level):
        nonlocal last
        last = last if level == 999 else level
        return last

    return df.level.apply(fill)


def global_counter(df):
    def count(level):
        global seen
        seen += 1
        return level if seen < 10**9 else 0

    return df.level.map(count)


def dict_of_state(df):
    state = {"top": 0}

    def note(level):
        if level == 999:
            state["top"] = 1
        return state["top"]

    return df.level.map(note)


def default_argument(df):
    def count(level, met=[]):  # noqa: B006
        met.append(1)
        return level * (len(met) < 10**6)

    return df.level.map(count)


def flag(df):
    flags, raised = [], False
    for level in df.level:
        if level == 999:
            raised = True
        flags.append(raised)
    return column(df, flags)


def late_counter(df):
    levels, count = [], 0
    for level in df.level.tolist():
        count = count + 1
        levels.append(level if count < 10**6 else 0)
    return column(df, levels)


def flag_in_a_generator(df):
    def flags():
        raised = 0
        for level in df.level:
            raised = 1 if level == 999 else raised
            yield raised

    return column(df, list(flags()))


def previous_result(df):
    levels = []
    for level in df.level:
        levels.append(levels[-1] if level == 999 and levels else level)
    return column(df, levels)


def early_end(df):
    levels, kept = df.level.to_numpy(), np.zeros(len(df))
    for i in range(len(df)):
        if levels[i] == 999:
            break
        kept[i] = 1
    return kept


def flag_for_the_batch(df):
    broken = [level for level in df.level if level == 999]
    return df.level * (0 if broken else 1)


def flag_for_a_later_loop(df):
    broken = [level for level in df.level if level == 999]
    return df.level.apply(lambda level: 0 if broken else level)


def first_of_a_list(df):
    flags = [1 if level == 999 else 0 for level in df.level]
    return column(df, [level * flags[0] for level in df.level])


def iterator(df):
    numbers = itertools.count()
    return df.level.apply(lambda level: level * (next(numbers) < 10**6))


def last_row_after_the_loop(df):
    for level in df.level:
        is_high = 1 if level > 900 else 0
    return df.level * is_high


class WarmingUp:
    calls = 0

    def transform(self, df):
        self.calls += 1
        return df.level * (self.calls > 10**6)


def seeded(df):
    generator = np.random.default_rng(0)
    return df.level.apply(lambda level: generator.random() if level == 999 else level)


CARRIED = [
    *(closure, global_counter, dict_of_state, flag, late_counter, flag_in_a_generator),
    *(default_argument, flag_for_the_batch, flag_for_a_later_loop, first_of_a_list),
    lambda df: np.array(sorted(1 if level == 999 else 0 for level in df.level)),
    *(previous_result, early_end, iterator, last_row_after_the_loop, WarmingUp()),
    lambda df: column(df, [level + i // 10**6 for i, level in enumerate(df.level)]),
    lambda df: column(df, [x * (i < 10**6) for i, x in zip(itertools.count(), df.level)]),
    lambda df: df.level * (len(df.level.tolist()) < 10**6),
    lambda df: column(df, [x * 2 for x in df.level][: 10**6]),
]
RANDOM = [
    seeded,
    lambda df: df.level.replace(999, random.random()),
    lambda df: df.level.fillna(np.random.rand()),
    lambda df: df.level.fillna(np.random.default_rng().random()),
]
CLOCKS = [
    lambda df: df.day.fillna("today"),
    lambda df: df.day.where(df.day.notna(), "now").dt.year,
    lambda df: np.array("today", dtype="M8[D]") - df.day,
    lambda df: pd.Timestamp(time.ctime()) - df.day,
    lambda df: pd.Timestamp("10:30") - df.day,
    lambda df: datetime.date.today().year - df.day.dt.year,
]


@pytest.mark.parametrize(
    ("function", "told"),
    [(f, "other rows") for f in CARRIED]
    + [(f, "random number") for f in RANDOM]
    + [(f, "clock") for f in CLOCKS]
    + [(lambda df: np.vectorize(lambda x: 0 if x == 999 else x / 7)(df.level), "otypes")],
)
def test_it_is_refused_at_its_line(function, told):
    with pytest.raises(tabonnx.ConversionError, match=f"test_state.py, line .*{told}") as caught:
        tabonnx.convert(function, X)
    assert not isinstance(caught.value, tabonnx.VerificationError)


def logged_counter(df):
    levels, negatives = [], 0
    for i, level in enumerate(df.level):
        negatives += 1 if level < 0 else 0
        if i % 1000 == 999:
            logging.info("at row %d", i)
        levels.append(level * 2)
    if negatives:
        logging.info(f"{negatives} are negative")
    return column(df, levels)


def scratch_variable(df):
    half, levels = None, []
    for level in df.level:
        half = level / 2
        levels.append(half + 1)
    return column(df, levels)


def records_changed_in_place(df):
    records = df[["level"]].to_dict("records")
    for record in records:
        record["level"] = 0 if record["level"] == 999 else record["level"]
    return pd.DataFrame(records)


def list_filled_by_position(df):
    levels = df.level.tolist()
    doubled = [0] * len(levels)
    for i in range(len(levels)):
        doubled[i] = levels[i] * 2
    return np.array(doubled)


def timed(df):
    start, levels = time.perf_counter(), []
    for level in df.level:
        levels.append(level * pd.Timestamp("10:30").hour)
        if len(levels) % 1000 == 0:
            logging.info("another thousand")
    if (seconds := time.perf_counter() - start) > 1:
        logging.info("it took %.2f s" % seconds)  # noqa: UP031
    return column(df, levels)


def pair_for_each_row(df):
    shares = []
    for level in df.level:
        flags = [1 if level > 30 else 0, 1 if level > 900 else 0]
        shares.append(sum(flags) / len(flags) + flags[1])
    return column(df, shares)


def seeded_for_each_call(df):
    return df[["level"]].to_numpy() @ np.random.default_rng(3).normal(size=(1, 2))


class Counting:
    calls = 0

    def transform(self, df):
        Counting.calls += 1
        self.names, self.last = list(df.columns), df
        logging.info("call %d at %s", Counting.calls, time.ctime())
        return df[self.names[:1]] * 2


@pytest.mark.parametrize(
    "function",
    [
        *(records_changed_in_place, list_filled_by_position, timed, pair_for_each_row),
        *(logged_counter, scratch_variable, seeded_for_each_call, Counting()),
        lambda df: np.vectorize(lambda x: 0 if x == 999 else x / 7, otypes=[float])(df.level),
    ],
)
def test_state_that_no_result_depends_on_converts(function):
    assert_same(function, X, LATER)
    assert type(Counting.calls) is int
