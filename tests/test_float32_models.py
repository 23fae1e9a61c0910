"""Models that are fitted on public tables in float32 convert, and agree on other rows."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import shuffle
from xgboost import XGBClassifier

import tabonnx

ESTIMATORS = {
    "logistic": LogisticRegression,
    "sgd": lambda: SGDClassifier(loss="log_loss", random_state=0),
    "ridge": Ridge,
    "mlp": lambda: MLPClassifier(32, max_iter=60, random_state=0),
    "svc": SVC,
    "bayes": GaussianNB,
    "lda": LinearDiscriminantAnalysis,
    "neighbours": KNeighborsClassifier,
    "pca": lambda: PCA(3),
    "forest": lambda: RandomForestClassifier(5, random_state=0),
    "histograms": lambda: HistGradientBoostingClassifier(max_iter=5),
    "xgboost": lambda: XGBClassifier(n_estimators=5, n_jobs=1),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("table", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_it_converts(table, estimator):
    X, y = shuffle(*getattr(datasets, f"load_{table}")(return_X_y=True), random_state=0)
    X, y = X[:450].astype("float32"), y[:450] if y.dtype.kind == "i" else (y > np.median(y)) * 1
    cut = len(X) * 2 // 3
    original = make_pipeline(StandardScaler(), ESTIMATORS[estimator]()).fit(X[:cut], y[:cut])
    report = tabonnx.verify(tabonnx.convert(original, X[:cut]), original, X[cut:])
    assert report.ok, report
