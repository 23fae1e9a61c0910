"""Feature code in many styles, and a table to run it on."""

import functools
import logging
import math
import operator
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy import log1p

log = logging.getLogger(__name__)
STYLES = {}


def style(function):
    STYLES[function.__name__] = function
    return function


def trips(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 6e5, rows), unit="min")
    df = pd.DataFrame(
        {
            "fare": rng.lognormal(2.5, 0.8, rows).round(2),
            "tip": rng.choice([0, 0, 1, 2.5, 4.75], rows),
            "km": rng.gamma(2, 3, rows).round(1),
            "riders": rng.integers(0, 6, rows),
            "age": rng.integers(16, 90, rows).astype(float),
            "lat": rng.uniform(40, 41, rows),
            "lon": rng.uniform(-74.5, -73.5, rows),
            "shared": rng.random(rows) < 0.3,
            "city": rng.choice(["Oslo", "Köln", "New York", "São Paulo"], rows),
            "paid": rng.choice(["Yes", "No"], rows),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "email": [f"User{i}@{rng.choice(['mail.com', 'uni.edu'])}" for i in range(rows)],
            "price": [f"${amount:,.2f}" for amount in rng.uniform(5, 3000, rows)],
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(60, 9000, rows), unit="s"),
        },
        index=rng.permutation(rows) + 7,
    )
    for name in ("tip", "age", "city"):
        df[name] = df[name].mask(rng.random(rows) < 0.1)
    return df


@style
def haversine(df):
    lat1, lon1, lat2, lon2 = map(np.radians, [df.lat, df.lon, 40.7, -74.0])
    a = np.sin((lat2 - lat1) / 2) ** 2
    a += np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    bearing = np.degrees(np.arctan2(lon2 - lon1, lat2 - lat1))
    return pd.DataFrame({"km": 2 * 6371 * np.arcsin(np.sqrt(a)), "bearing": (bearing + 360) % 360})


@style
def textbook_column_indexes(df):
    X = df[["fare", "km", "riders"]].values
    per_km = X[:, 0] / (X[:, 1] + 1)
    return np.c_[X, per_km, X[:, 1] * X[:, 2]]


@style
def preallocated_array(df):
    X = np.asarray(df[["fare", "tip", "km"]], dtype=float)
    n, k = X.shape
    out = np.zeros((n, 2 * k))
    for j in range(k):
        out[:, 2 * j] = X[:, j]
        out[:, 2 * j + 1] = X[:, j] ** 2
    out[np.isnan(out)] = -1
    return out


@style
def starts_from_an_empty_frame(df):
    features = pd.DataFrame()
    for name in ["fare", "km"]:
        features[f"log_{name}"] = log1p(df[name])
        features[name + "_high"] = (df[name] > 10) * 1
    features["bias"] = 1.0
    return features


@style
def changes_in_place(df):
    df.drop(["email", "price", "start", "end"], axis=1, inplace=True)
    df.rename(columns=str.upper, inplace=True)
    df.fillna({"TIP": 0, "CITY": "?"}, inplace=True)
    df["FARE"] += df.pop("TIP")
    df.insert(0, "total", df.FARE * 1.2)
    del df["LAT"]
    df.columns = [name.lower() for name in df.columns]
    return df


def _ratio(df, top, bottom):
    return df.assign(**{f"{top}_per_{bottom}": df[top].div(df[bottom].replace(0, np.nan))})


@style
def method_chain(df):
    return (
        df.pipe(_ratio, "fare", "km")
        .pipe(_ratio, top="tip", bottom="riders")
        .filter(like="_per_")
        .clip(upper=50)
        .round(3)
        .add_suffix("_x")
    )


def _risk(row):
    score = 0
    if row["age"] < 25:
        score += 2
    elif row["age"] > 70:
        score += 1
    if row.plan in {"plus", "pro"} and not row["shared"]:
        score -= 1
    if pd.isna(row["tip"]) or row["tip"] == 0:
        score += 0.5
    return score


@style
def scorecard(df):
    return df.assign(risk=df.apply(_risk, axis=1))[["risk"]]


REGION = {"Oslo": "north", "Köln": "west", "New York": "abroad"}


@style
def dict_lookups_in_lambdas(df):
    weights = defaultdict(lambda: 0.5, basic=1.0)
    return pd.DataFrame(
        {
            "region": df.city.apply(lambda city: REGION.get(city, "other")),
            "level": df.plan.apply(lambda plan: {"basic": 0, "plus": 1, "pro": 2}[plan]),
            "weight": df.plan.map(weights),
        }
    )


@style
def math_module(df):
    def squash(x):
        if x is None or math.isnan(x):
            return 0.0
        return round(math.log(max(x, 1), 2) + math.sqrt(abs(x)), 2)

    return df[["tip", "age", "km"]].map(squash)


@style
def list_comprehensions(df):
    out = df[["fare"]].copy()
    out["band"] = ["low" if fare < 10 else "high" for fare in df["fare"]]
    out["each"] = [f / r if r else f for f, r in zip(df["fare"], df["riders"])]
    return out


@style
def iterrows_loop(df):
    flags = []
    for _, row in df.iterrows():
        flags.append(int(row["km"] > 5 and row["paid"] == "Yes"))
    return df[["km"]].assign(flag=flags)


@style
def dummies_aligned_to_training(df):
    seen = ["fare", "plan_basic", "plan_pro", "city_Oslo", "city_Lima"]
    return pd.get_dummies(df[["fare", "plan", "city"]]).reindex(columns=seen, fill_value=0)


@style
def yes_and_no(df):
    out = df[["paid", "shared"]].replace({"paid": {"Yes": 1, "No": 0}}).astype(int)
    out["plan"] = pd.Categorical(df["plan"], ["basic", "plus", "pro"], ordered=True).codes
    return out


@style
def validates_and_logs(df):
    absent = [name for name in ("fare", "km") if name not in df.columns]
    if absent or df.empty:
        raise ValueError(f"lacks {absent}")
    assert (df["fare"] >= 0).all(), "negative fare"
    log.info("%d rows, %s gaps", len(df), df.isna().sum().sum())
    df = df[["fare", "tip"]].copy()
    if df["tip"].isna().any():
        df["tip"] = df["tip"].fillna(0)
    return df


@style
def evaluated_text(df):
    rate = 1.25  # noqa: F841
    df = df.eval("gross = (fare + tip) * @rate")
    df["odd"] = df.eval("km > 3 & riders in [1, 3] | 20 < age <= 30")
    return df[["gross", "odd"]]


@style
def distances_to_centres(df):
    centres = np.array([[40.2, -74.1], [40.8, -73.7], [40.5, -74.0]])
    points = df[["lat", "lon"]].to_numpy()
    distances = np.linalg.norm(points[:, None, :] - centres[None], axis=2)
    return np.column_stack([np.exp(-(distances**2)), distances.argmin(axis=1)])


@style
def masked_updates(df):
    df = df[["fare", "km", "riders", "plan"]].copy()
    long = df.km > 6
    df.loc[long, "fare"] *= 0.9
    df.loc[~long, "each"] = df.loc[~long, "fare"] / df.loc[~long, "km"]
    df.loc[df.riders == 0, ["km", "fare"]] = 0
    df["tier"] = "standard"
    df.loc[df.plan.eq("pro"), "tier"] = "premium"
    return df


@style
def bins_three_ways(df):
    edges = [0, 18, 30, 65, np.inf]
    return pd.DataFrame(
        {
            "code": pd.cut(df.age, edges, right=False, labels=False),
            "named": pd.cut(df.age, edges, labels=list("abcd")).cat.add_categories("z").fillna("z"),
            "slot": np.digitize(df.km, [1, 5, 10]),
            "curve": np.interp(df.km, [0, 5, 20], [1, 0.5, 0.1]),
        }
    )


@style
def functional(df):
    tests = [df[name].gt(limit) for name, limit in {"fare": 20, "km": 8, "riders": 3}.items()]
    scale = functools.partial(np.multiply, 0.01)
    parts = {
        "any": functools.reduce(operator.or_, tests),
        "votes": sum(test.astype(int) for test in tests),
        "scaled": scale(df["fare"]),
    }
    return pd.concat(parts, axis=1)


@dataclass
class Settings:
    columns: tuple = ("fare", "tip", "km")
    floor: float = 1e-3


class Builder:
    def __init__(self, df, settings):
        self.df = df[list(settings.columns)].copy()
        self.settings = settings

    def shares(self):
        total = self.df.sum(axis=1).clip(lower=self.settings.floor)
        self.df = self.df.div(total, axis=0)
        return self

    def spread(self):
        self.df["spread"] = self.df.std(axis=1)
        self.df["top"] = self.df.idxmax(axis=1)
        self.df["middle"] = self.df.iloc[:, :3].median(axis=1)
        return self


@style
def builder_object(df):
    return Builder(df, Settings()).shares().spread().df


@style
def row_to_series(df):
    def split(row):
        try:
            each = row["fare"] / row["riders"]
        except ZeroDivisionError:
            each = None
        return pd.Series({"each": each, "size": "group" if row["riders"] > 2 else "small"})

    return df[["km"]].join(df.apply(split, axis=1))


@style
def nullable_types(df):
    age = df["age"].astype("Int64")
    adult = (age >= 18) & (df["tip"].astype("Float64") > 0)
    return pd.DataFrame({"decade": age // 10 * 10, "adult": adult, "sure": adult.fillna(False)})


@style
def local_imports_and_join(df):
    import itertools

    from scipy.special import expit

    rates = pd.DataFrame({"rate": [1.0, 0.8], "perks": [0, 3]}, index=["basic", "pro"])
    out = df[["plan", "fare", "km", "tip"]].join(rates, on="plan")
    for a, b in itertools.combinations(["fare", "km", "rate"], 2):
        out[f"{a}*{b}"] = out[a] * out[b]
    out["score"] = expit(out[["fare", "km"]] @ np.array([0.1, -0.2]))
    return out


@style
def email_parts(df):
    domain = df["email"].str.lower().str.split("@").str[-1]
    return pd.DataFrame(
        {"domain": domain, "academic": domain.str.endswith(".edu").astype(int)}
    ).assign(digits=df["email"].str.count(r"\d"))


@style
def money_text(df):
    amount = df["price"].str.replace("[$,]", "", regex=True).astype(float)
    return np.log10(amount).to_frame("log_price")


@style
def text_in_apply(df):
    def tidy(city):
        if not isinstance(city, str):
            return "unknown"
        return city.strip().lower().replace(" ", "_")

    out = df[["city"]].assign(city=df["city"].apply(tidy))
    out["key"] = df.apply(lambda r: f"{r.plan}-{r.riders}", axis=1)
    return out


@style
def crossed_labels(df):
    key = df["plan"].str[0].str.upper() + df["riders"].astype(str).str.zfill(2)
    return pd.DataFrame({"key": key, "words": df["city"].fillna("").str.split().str.len()})


@style
def trip_durations(df):
    minutes = (df["end"] - df["start"]).dt.total_seconds() / 60
    speed = df["km"] / ((df["end"] - df["start"]) / np.timedelta64(1, "h"))
    return pd.DataFrame({"minutes": minutes, "speed": speed, "late": df["end"] > "2023-07-01"})


@style
def calendar_loop(df):
    out = pd.DataFrame(index=df.index)
    for part, period in [("hour", 24), ("dayofweek", 7), ("month", 12)]:
        angle = 2 * np.pi * getattr(df["start"].dt, part) / period
        out[f"{part}_sin"], out[f"{part}_cos"] = np.sin(angle), np.cos(angle)
    out["week"] = df["start"].dt.isocalendar().week.astype(int)
    out["day"] = df["start"].dt.day_name()
    return out


@style
def timestamps_in_apply(df):
    def shift(when):
        if when.weekday() >= 5:
            return "weekend"
        return "rush" if when.hour in range(7, 10) or 16 <= when.hour < 19 else "calm"

    return df["start"].apply(shift).to_frame("shift")
