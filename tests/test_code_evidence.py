"""Verification takes its evidence from the user's code, so it catches a tracer that is broken."""

import operator

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabonnx
from support import assert_same
from tabonnx.frame import numeric
from tabonnx.trace import columnwise, state, table
from tabonnx.trace.operations import python

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(1, 100, (50, 2)).round(2), columns=["level", "flow"])


def replace_rule(monkeypatch, name, function):
    monkeypatch.setitem(table.OPERATIONS, name, [table.Rule(function)])


def refusal(function):
    with pytest.raises(tabonnx.VerificationError) as caught:
        tabonnx.convert(function, X)
    return str(caught.value)


def test_a_dropped_write_is_caught(monkeypatch):
    def clean(df):
        df.loc[df["level"] == 7777, "flow"] = 0
        return df

    assert_same(clean, X)
    replace_rule(monkeypatch, "DataFrame.loc.__setitem__", lambda data, key, value: None)
    assert "level=7777.0" in refusal(clean)


def test_a_dropped_branch_is_caught(monkeypatch):
    def clean(df):
        return df["level"].apply(lambda v: 0 if (v + 3) * 8 == -976 else v)

    assert_same(clean, X)
    monkeypatch.setattr(python, "branch", lambda condition: False)
    assert "level=-125.0" in refusal(clean)


def test_a_flipped_comparison_is_caught(monkeypatch):
    def is_far(df):
        return df["level"] - df["flow"] >= 512

    assert_same(is_far, X)
    compare = numeric.compare
    rule = table.Rule(lambda left, right: compare("gt", left, right))
    monkeypatch.setitem(columnwise._RULES, "operator.ge", [(None, rule)])
    assert "the result is False, and the original gives True" in refusal(is_far)


def test_a_frozen_counter_is_caught(monkeypatch):
    def after_third_alarm(df):
        flags, alarms = [], 0
        for level in df["level"]:
            alarms += 1 if level == -404 else 0
            flags.append(alarms > 2)
        return pd.Series(flags, df.index)

    with pytest.raises(tabonnx.ConversionError, match="`alarms` is carried"):
        tabonnx.convert(after_third_alarm, X)
    monkeypatch.setattr(state.Span, "after_row", lambda span: None)
    assert "other rows" in refusal(after_third_alarm)


def test_a_wrong_constant_is_caught(monkeypatch):
    def clean(df):
        return df.replace(365243, np.nan)

    assert_same(clean, X)
    (rule,) = [
        r for r in table.OPERATIONS["DataFrame.replace"] if "tables" in r.function.__module__
    ]

    def mistaken(data, old, new, *, call):
        return rule.function(data, 365234, new, call=call)

    replace_rule(monkeypatch, "DataFrame.replace", mistaken)
    assert "=3652" in refusal(clean)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.integers(-(10**6), 10**6),
    st.sampled_from([2, -4, 0.5, 16]),
    st.sampled_from([operator.eq, operator.lt, operator.ge]),
)
def test_any_decision_is_seen_both_ways(limit, factor, test):
    def decided(df):
        return test(df["level"] * factor + df["flow"].round(), limit)

    report = tabonnx.convert(decided, X).report
    assert report.decisions_seen_both_ways == report.decisions == 1


def test_the_report_counts_a_decision_that_no_row_turns():
    report = tabonnx.convert(lambda df: (df.level > 500) | (df.flow.abs() < 0), X).report
    assert (report.decisions_seen_both_ways, report.decisions) == (1, 2)
    assert "seen both ways: 1 of 2" in repr(report)


def test_two_columns_of_text_are_set_from_one_another():
    trips = pd.DataFrame({"start": ["OSL", "BGO"], "end": ["LIM", "CUZ"]})
    report = tabonnx.convert(lambda df: df.start == df.end, trips).report
    assert report.decisions_seen_both_ways == report.decisions == 1


def test_texts_and_dates_are_made_for_the_tests_on_them():
    def odd(df):
        code, day = df.code.str, df.day.dt
        is_odd = code.contains(r"^(?:ab|[x-z]{2})-\d+$") | (code.len() > 30)
        return is_odd | day.month.isin([2, 3, 7, 8, 11]) | (day.dayofweek == 6)

    rows = pd.DataFrame({"code": ["a", "b"], "day": pd.to_datetime(["2024-01-01"] * 2)})
    report = tabonnx.convert(odd, rows).report
    assert report.decisions_seen_both_ways == report.decisions == 4


def test_a_search_that_finds_only_gaps_ends():
    assert_same(lambda df: df.level.map({0: 1.5, 1: -2, 2.5: 4}) > 0, X)


def test_the_number_of_probes_is_bounded():
    limits = list(range(1000, 1400))
    report = tabonnx.convert(lambda df: sum((df.level > n) * 1 for n in limits), X).report
    assert report.decisions == len(limits)
    assert report.probes < 10_000
