"""A write reaches whatever shares the memory, at values that the sample lacks too."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import tabonnx
from support import OLD_PANDAS, assert_same

X = pd.DataFrame({"level": [3.5, 20, 41], "flow": [1.5, 7, 9]})
LATER = pd.DataFrame({"level": [999, -1, np.nan, 14], "flow": [2, -3, 999, 7.0]})


def each_row(df):
    values = df.to_numpy(copy=True)
    for row in values:
        if row[0] == 999:
            row[-1] = 0
    return values


def numbered_row(df):
    values = df.to_numpy(copy=True)
    for i in range(len(values)):
        row = values[i]
        if row[0] == 999:
            row[0] = 0
    return values


def row_in_place(df):
    values = df.to_numpy(copy=True)
    for row in values:
        row *= 2
        row[row < 0] = 0
        row[1:][0] = row[0] + row[1]
    return values


def array_of_a_series(df):
    level = df["level"].copy()
    cells = level.array
    cells[cells == 999] = 0
    return level


def array_of_a_nullable_series(df):
    level = df["level"].astype("Float64")
    cells = level.array
    cells[(df["level"] == 999).to_numpy()] = 0
    return level


def array_under_a_frame(df):
    values = df.to_numpy(copy=True)
    frame = pd.DataFrame(values, df.index, copy=False)
    values[values == 999] = 0
    return frame


def copy_is_apart(df):
    kept = df["level"].copy()
    df.loc[df["level"] == 999, "level"] = 0
    return kept + df["level"]


def chained_in_place(df):
    df["level"].replace(999, np.nan, inplace=True)
    df.flow.clip(0, 100, inplace=True)
    df["level"][df["level"] < 0] = 0
    return df


def inside_pipe(df):
    df.pipe(halve_doubles)
    return df


def lists_are_copies(df):
    values = df.to_numpy(copy=True)
    for row in values.tolist():
        row[0] = 0
    return values


def narrow_text(df):
    words = np.where(df["level"] > 30, "hi", "lo")
    words[(df["level"] == 999).to_numpy()] = "broken"
    return words


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        *(each_row, numbered_row, row_in_place, array_of_a_series, array_of_a_nullable_series),
        *(inside_pipe, lists_are_copies),
        *(array_under_a_frame, copy_is_apart, chained_in_place, narrow_text),
    ],
)
def test_the_write_is_followed(function):
    assert_same(function, X, LATER)


def read_through_an_earlier_view(df):
    before = df["level"].to_numpy()
    df.loc[df["level"] == 999, "level"] = 0
    return before


def written_inside_apply(df):
    def clean(row):
        row[0] = 0 if row[0] == 999 else row[0]
        return row[1]

    values = df.to_numpy(copy=True)
    return np.apply_along_axis(clean, 1, values) + values[:, 0]


def squeezed(df):
    level = df["level"].copy()
    level.squeeze()[level == 999] = 0
    return level


def row_of_iterrows(df):
    for _, row in df.iterrows():
        if row["level"] == 999:
            row["level"] = 0
    return df


@pytest.mark.parametrize(
    "function",
    [read_through_an_earlier_view, written_inside_apply, *[row_of_iterrows, squeezed] * OLD_PANDAS],
)
def test_a_write_that_may_or_may_not_show_is_refused(function):
    with pytest.raises(tabonnx.ConversionError, match=r"test_views.py, line .* through a view"):
        tabonnx.convert(function, X)


def halve_doubles(df):
    df.loc[df["level"] == df["flow"] * 2, "level"] = df["flow"]
    return df[["flow"]]


@pytest.mark.parametrize(
    "members",
    [
        (FunctionTransformer(halve_doubles), FunctionTransformer(np.abs)),
        (FunctionTransformer(np.abs), FunctionTransformer(halve_doubles)),
        (
            make_pipeline(FunctionTransformer(lambda df: df), FunctionTransformer(halve_doubles)),
            FunctionTransformer(np.abs),
        ),
        ("passthrough", FunctionTransformer(halve_doubles)),
    ],
)
def test_a_sibling_sees_what_a_step_wrote_to_its_input(members):
    assert_same(make_union(*members).fit(X.copy()), X, LATER)


def test_text_that_an_array_may_cut_is_rejected():
    def filled(df):
        words = df["word"].to_numpy().astype(str)
        words[words == "?"] = "unknown"
        return words

    model = assert_same(filled, pd.DataFrame({"word": ["a long word", "short"]}))
    with pytest.raises(tabonnx.InputError, match="longer than NumPy's array"):
        model.transform({"word": "?"})
