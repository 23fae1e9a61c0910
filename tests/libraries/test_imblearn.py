"""imbalanced-learn's pipeline and ensembles."""

import pytest
from imblearn import ensemble
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from support import NUMBERS, assert_same, parcels

X, AMOUNT = parcels(200)
X, RARE = X[NUMBERS], AMOUNT.quantile(0.8) < AMOUNT
NEW = parcels(50, seed=1)[0][NUMBERS]


def test_samplers_are_skipped():
    steps = StandardScaler(), SMOTE(random_state=0), RandomUnderSampler(), LogisticRegression()
    assert_same(make_pipeline(*steps).fit(X, RARE), X, NEW)


@pytest.mark.parametrize("name", ensemble.__all__)
def test_ensemble(name):
    model = getattr(ensemble, name)(n_estimators=2, random_state=0)
    assert_same(model.fit(X, RARE), X, NEW)
