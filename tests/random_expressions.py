"""Random numeric expressions over a table of awkward values."""

import math

import numpy as np
import pandas as pd

AWKWARD = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    1.5,
    2.5,
    -2.5,
    2.675,
    7.0,
    1e-9,
    1e9,
    np.inf,
    -np.inf,
    np.nan,
]


def awkward_table(rows, seed):
    rng = np.random.default_rng(seed)

    def reals():
        ordinary = rng.normal(0, 10, rows).round(2)
        return np.where(rng.random(rows) < 0.5, rng.choice(AWKWARD, rows), ordinary)

    def gappy(cells, dtype):
        return pd.Series(cells).astype(dtype).mask(rng.random(rows) < 0.2)

    return pd.DataFrame(
        {
            "x": reals(),
            "y": reals(),
            "i": rng.integers(-9, 10, rows),
            "j": rng.integers(-1000, 1000, rows),
            "long": rng.integers(-(2**60), 2**60, rows),
            "flag": rng.random(rows) < 0.5,
            "count": gappy(rng.integers(-5, 6, rows), "Int64"),
            "known": gappy(rng.random(rows) < 0.5, "boolean"),
            "word": gappy(rng.choice(["a", "é", "", "nan", "語"], rows), "str"),
        }
    )


# {n} is a column of numbers, {b} one of bools, {c} a constant, and {v} a column or a constant.
NUMBERS = [
    *(f"({{n}} {sign} {{v}})" for sign in ("+", "-", "*", "/", "//", "%")),
    *(f"({{c}} {sign} {{n}})" for sign in ("-", "/", "//", "%")),
    *(f"np.{name}({{n}})" for name in ("abs", "sign", "floor", "ceil", "trunc", "rint", "square")),
    *(f"np.{name}({{n}}, {{v}})" for name in ("maximum", "minimum", "fmax", "fmin")),
    *(
        f"pd.concat([{{n}}, {{n}}, {{n}}], axis=1).{how}(axis=1)"
        for how in ("sum", "max", "min", "median", "count")
    ),
    "(-{n})",
    "({n} ** 2)",
    "np.sqrt({n})",
    "{n}.round()",
    "{n}.round(1)",
    "{n}.round(-1)",
    "{n}.clip(-2, 3)",
    "{n}.clip(lower={n})",
    "{n}.fillna({v})",
    "{n}.where({b}, {v})",
    "{n}.mask({b})",
    "{n}.add({n}, fill_value=1)",
    "{n}.replace([0, 1], [1, 7])",
    "{n}.replace([np.inf, -np.inf], np.nan)",
    "{n}.map({{0: 1.5, 1: -2, 2.5: 4}})",
    "{n}.astype(float)",
    "{n}.fillna(0).clip(-100, 100).astype(int)",
    "{b}.fillna(False).astype(int)",
    "pd.cut({n}, [-np.inf, -1, 0, 2.5, 9], labels=False)",
    "pd.cut({n}, [-1, 0, 2.5], labels=False, right=False)",
    "d.word.map({{'a': 1, '': 2.5, np.nan: -1}})",
    "series(np.where({b}.fillna(False), {n}.astype(float), {c}))",
    "series(np.nan_to_num({n}.to_numpy(float), posinf=9, neginf=-9))",
    "series(np.digitize({n}.astype(float), [-1, 0, 2.5]))",
    "{n}.astype(float).apply(lambda v: v * 2 if v > 1 else -v if v else 3)",
    "{n}.astype(float).apply(lambda v: round(v, 2))",
    "{n}.astype(float).apply(lambda v: min(max(v, -1), 2.5))",
    "{n}.astype(float).apply(lambda v: math.floor(v) % 3 if math.isfinite(v) else None)",
]
BOOLS = [
    *(f"({{n}} {sign} {{v}})" for sign in ("<", "<=", ">", ">=", "==", "!=")),
    *(f"({{b}} {sign} {{b}})" for sign in "&|^"),
    "(~{b})",
    "{n}.isna()",
    "{n}.isin([0, 1, 2.5])",
    "{n}.isin([-3, -2, -1, 0, 1.5, np.nan])",
    "{n}.between(-1, 2.5)",
    "np.isfinite({n})",
    "(d.word == 'é')",
    "d.word.isin(['', 'nan'])",
    "pd.concat([{b}, {b}], axis=1).any(axis=1)",
]
LEAVES = {
    "n": ["d.x", "d.y", "d.x", "d.i", "d.j", "d['count']", "(d.long // 7 % 1000)"],
    "b": ["d.flag", "d.known"],
    "c": ["0", "1", "2", "-3", "0.1", "2.5", "-0.5"],
}


def expression(random, depth, kind="n"):
    if kind == "v":
        kind = random.choice("nc")
    if kind == "c" or depth == 0:
        return random.choice(LEAVES[kind])
    pieces = (
        random.choice(NUMBERS if kind == "n" else BOOLS).replace("{{", "\0").replace("}}", "\1")
    )
    first, *rest = pieces.split("{")
    filled = [expression(random, random.randrange(depth), part[0]) + part[2:] for part in rest]
    return "".join([first, *filled]).replace("\0", "{").replace("\1", "}")


def function_of(source):
    """Made with `exec`, so that it has no source file."""
    scope = {"np": np, "pd": pd, "math": math}
    body = f"series = lambda a: pd.Series(a, index=d.index); return ({source}).to_frame('out')"
    exec(f"def features(d): {body}", scope)
    return scope["features"]
