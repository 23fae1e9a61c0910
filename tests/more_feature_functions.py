"""More feature code on the table of `feature_functions`, in the styles of reports and scripts."""

import bisect
import datetime as dt
import enum
import itertools
import re
from collections import namedtuple
from functools import partial, reduce

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import special, stats

from feature_functions import style

Band = namedtuple("Band", "low high label")
BANDS = [Band(0, 5, "short"), Band(5, 12, "medium"), Band(12, np.inf, "long")]
HOLIDAYS = pd.to_datetime(["2023-01-01", "2023-05-01", "2023-12-25"])
CITIES = pd.DataFrame(
    {"country": ["NO", "DE", "US"], "people": [0.7, 1.1, 8.3]}, index=["Oslo", "Köln", "New York"]
)
DOMAIN = re.compile(r"@(\w+)\.(\w+)$")


class Plan(enum.IntEnum):
    basic = 1
    plus = 2
    pro = 3


@style
def guard_on_any_gap(df):
    if (df[["fare", "km"]].isna().sum() > 0).any():
        raise ValueError("gaps")
    return df[["fare", "km"]] * 2


@style
def bands_from_named_tuples(df):
    out = pd.Series("none", index=df.index, name="band")
    for band in BANDS:
        out[df.km.between(band.low, band.high, inclusive="left")] = band.label
    return out.to_frame()


@style
def pairwise_products(df):
    pairs = itertools.combinations(["fare", "km", "riders", "age"], 2)
    return pd.concat({f"{a}*{b}": df[a].mul(df[b], fill_value=1) for a, b in pairs}, axis=1)


@style
def by_dtype(df):
    df = df.drop(columns=["start", "end"]).copy()
    for name in df.columns:
        if is_numeric_dtype(df[name]):
            df[name] = df[name].fillna(0).astype("float64")
        else:
            df[name] = df[name].fillna("?").str.strip().str.casefold()
    return df


@style
def missing_flags_with_suffix(df):
    gaps = df[["tip", "age", "city"]].isnull().astype("uint8").add_suffix("_missing")
    return df[["tip", "age"]].join(gaps).assign(n_missing=gaps.sum(axis=1))


@style
def case_when(df):
    size = df.fare.case_when([(df.fare < 5, 0), (df.riders > 3, df.fare / df.riders)])
    return size.rename("size").to_frame()


@style
def holidays_and_seasons(df):
    day = df.start.dt.normalize()
    return pd.DataFrame(
        {
            "holiday": day.isin(HOLIDAYS),
            "season": df.start.dt.month % 12 // 3 + 1,
            "to_month_end": (day + pd.offsets.MonthEnd(0) - day).dt.days,
            "since_launch": (df.start - dt.datetime(2022, 6, 1)) / np.timedelta64(1, "D"),
        }
    )


@style
def clock_times(df):
    late = df.start.dt.time > dt.time(22, 30)
    return pd.DataFrame({"late": late, "overnight": df.start.dt.date != df.end.dt.date})


@style
def lookups_by_index(df):
    found = CITIES.reindex(df.city).set_index(df.index)
    return found.assign(per_head=df.fare / found.people)


@style
def enum_members(df):
    level = df.plan.map({plan.name: plan.value for plan in Plan})
    return pd.DataFrame({"level": level, "top": level >= Plan.plus})


@style
def compiled_pattern_in_a_helper(df):
    def top_level(address):
        found = DOMAIN.search(address)
        return found.group(2) if found else "none"

    return df.email.map(top_level).to_frame()


@style
def named_groups(df):
    parts = df.email.str.extract(r"(?P<user>[A-Za-z]+)(?P<number>\d+)@(?P<host>.+)")
    return parts.assign(number=parts.number.astype(int), digits=df.email.str.count(r"\d"))


@style
def bisected(df):
    return df.km.apply(lambda km: "ABCD"[bisect.bisect([2, 5, 10], km)]).to_frame()


@style
def scipy_functions(df):
    z = (df.fare - 15) / 10
    return pd.DataFrame(
        {
            "squashed": special.expit(z),
            "boxed": special.boxcox1p(df.km, 0.15),
            "share": stats.norm.cdf(z),
        }
    )


@style
def coalesced(df):
    first = reduce(pd.Series.combine_first, [df.tip, df.age, df.fare])
    return pd.DataFrame({"first": first, "filled": df[["tip", "age", "km"]].bfill(axis=1).tip})


@style
def vectorized(df):
    fee = np.vectorize(lambda km, shared: 0.0 if shared else max(2.0, km * 0.3))
    return df[["km"]].assign(fee=fee(df.km, df.shared))


@style
def winsorized_by_table(df):
    limits = pd.DataFrame({"fare": [3, 40], "km": [0.5, 15]}, index=["low", "high"])
    return df[limits.columns].clip(limits.loc["low"], limits.loc["high"], axis=1)


@style
def shares_of_a_row(df):
    parts = df[["fare", "tip", "km"]].fillna(0)
    shares = parts.div(parts.sum(axis="columns"), axis="index")
    entropy = -(shares * np.log(shares.where(shares > 0, 1))).sum(axis=1)
    return shares.assign(entropy=entropy, largest=parts.idxmax(axis=1))


@style
def tidy_column_names(df):
    df = df.filter(regex="^(fare|tip|l..)$").rename(columns=str.upper)
    df.columns = df.columns.str.lower().str.replace("l", "geo_l")
    return df.sort_index(axis=1).pipe(partial(pd.DataFrame.round, decimals=2))


@style
def popped_and_inserted(df):
    df = df[["fare", "km", "paid", "plan"]].copy()
    paid = df.pop("paid")
    df.insert(0, "owes", np.where(paid.str[0] == "N", df["fare"], 0.0))
    del df["plan"]
    return df


@style
def ordered_categories(df):
    plan = pd.Categorical(df.plan, categories=["basic", "plus", "pro"], ordered=True)
    return pd.DataFrame({"rank": plan.codes, "paying": plan > "basic"}, index=df.index)


@style
def pair_lookup(df):
    rates = {("Oslo", "pro"): 1.4, ("Köln", "basic"): 0.8, ("New York", "plus"): 1.1}
    return df[["fare"]].assign(rate=[rates.get(pair, 1.0) for pair in zip(df.city, df.plan)])


@style
def records_in_a_loop(df):
    rows = []
    for trip in df.to_dict("records"):
        rows.append({"speed": trip["km"] / 0.25, "group": trip["riders"] >= 3})
    return pd.DataFrame(rows, index=df.index)


@style
def tuples_in_a_loop(df):
    costs = [trip.fare / trip.riders if trip.riders else trip.fare for trip in df.itertuples()]
    return np.array(costs).reshape(-1, 1)


@style
def matched_by_structure(df):
    def fee(plan):
        match plan:
            case "basic":
                return 0
            case "plus" | "pro":
                return 5
            case _:
                return -1

    return df.plan.apply(fee).to_frame()


@style
def parsing_with_a_fallback(df):
    def amount(text):
        try:
            return float(text.lstrip("$").replace(",", ""))
        except ValueError:
            return np.nan

    return df.price.apply(amount).to_frame()


@style
def rotated_coordinates(df):
    turn = np.deg2rad(29)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    points = np.einsum("ij,kj->ik", df[["lat", "lon"]].to_numpy() - [40.5, -74], rotation)
    return np.hstack([points, np.linalg.norm(points, ord=1, axis=1, keepdims=True)])


@style
def fourier_terms(df):
    angles = np.outer(df.start.dt.dayofyear / 365.25, 2 * np.pi * np.arange(1, 4))
    names = [f"{kind}{k}" for kind in "sc" for k in (1, 2, 3)]
    return pd.DataFrame(np.c_[np.sin(angles), np.cos(angles)], df.index, names)


@style
def tariff_curves(df):
    with np.errstate(divide="ignore", invalid="ignore"):
        each = np.divide(
            df.fare.values, df.riders.values, out=np.zeros(len(df)), where=df.riders > 0
        )
    curve = np.piecewise(df.km.values, [df.km.values < 3, df.km.values >= 3], [5, lambda k: 2 * k])
    return np.stack([each, curve, np.polyval([0.1, 2, 3], df.km)], axis=-1)


@style
def labels_from_numbers(df):
    decade = (df.age.fillna(0) // 10 * 10).astype(int).astype(str) + "s"
    cell = df.apply(lambda row: f"{row.plan[:2].upper()}-{row.riders:02d}", axis=1)
    return pd.DataFrame({"decade": decade, "cell": cell, "month": df.start.dt.strftime("%Y-%m")})
