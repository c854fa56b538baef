"""A quick part of the sweep over every library's models, and the suite on faulty adapters."""

import conformance
import numpy as np
import pytest
from helpers import numbers
from sklearn.linear_model import LogisticRegression

from alekit import Adapter, Explainer

CASES = {name: case for cases in conformance.FAMILIES.values() for name, case in cases()}
REFUSED = [
    "RidgeClassifier labels",
    "RandomForestClassifier labels",
    "OneVsRestClassifier labels",
    "XGBClassifier binary:logistic labels",
    "CatBoostClassifier MultiLogloss labels",
    "SVC {'decision_function_shape': 'ovo'} texts",
    "OrdinalGEE groups 012",
    "ZeroInflatedPoisson on arrays exog_infl count",
    "lifelines AalenAdditive",
]
RIGHT = [
    "AdaBoostClassifier spaced",
    "KNeighborsClassifier text",
    "LinearSVC texts",
    "PLSRegression two",
    "XGBClassifier binary:logitraw 01",
    "LGBMClassifier _logistic_loss text",
    "LGBMClassifier multiclassova texts",
    "CatBoostRegressor Poisson amount",
    "PoissonGAM",
    "lifelines Cox, stratified",
    "sksurv CoxPHSurvivalAnalysis",
    *(n for n in CASES if n.startswith(("GLM ", "GEE", "Mixed", "MNLogit", "Ordered", "Hurdle"))),
]


@pytest.mark.parametrize("name", RIGHT + REFUSED)
def test_a_model_is_right_or_refused(name):
    assert conformance.outcome_of(CASES[name]) == ("right" if name in RIGHT else "refused")


class Sound(Adapter):
    responses, classes = ("proba",), [False, True]

    def predict(self, X, response, times):
        return self.model.predict_proba(X)

    def refit(self, training):
        return type(self)(LogisticRegression().fit(training.X, training.y))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"classes": [True, False]}, "each class's output"),
        ({"predict": lambda s, X, *_: s.model.decision_function(X)}, "between 0 and 1"),
        ({"predict": lambda s, X, *_: (X.a - X.a.min()) / np.ptp(X.a)}, "no other row"),
        ({"refit": lambda s, _: s}, "other rows give another"),
        ({"refit": lambda s, t: Sound(LogisticRegression(C=0.01).fit(t.X, t.y))}, "model again"),
    ],
)
def test_the_suite_names_an_adapters_fault(fault, message):
    X, y = numbers(200)
    model = LogisticRegression().fit(X, y > 0)
    assert len(Explainer(Sound(model), X, y > 0).check_model()) == 7
    with pytest.raises(ValueError, match=message):
        Explainer(type("Faulty", (Sound,), fault)(model), X, y > 0).check_model()
