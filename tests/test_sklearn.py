import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import catreg
from catreg import DataError, FormulaError
from catreg.sklearn import Classifier, LoglinearRegressor

COLUMNS, LEVELS = ["Infl", "Type", "Cont"], ["Low", "Medium", "High"]
MODELS = [
    "baseline_logit",
    "poisson_surrogate",
    "proportional_odds",
    "continuation_ratio",
    "adjacent_category",
    "classification_tree",
]
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("as_text", [False, True])
def test_log_loss_pairs_each_label_with_its_own_probability(people, model, as_text):
    want = []
    for train, test in FOLDS.split(people):
        held_out = people.iloc[test]
        predicted = getattr(catreg, model)("Sat ~ .", people.iloc[train]).predict(held_out)
        want.append(
            np.log(predicted.to_numpy()[range(len(test)), held_out["Sat"].cat.codes]).mean()
        )
    y = people["Sat"].astype(str).to_numpy() if as_text else people["Sat"]
    estimator = Classifier(model, levels=LEVELS if as_text else None)
    got = cross_val_score(estimator, people[COLUMNS], y, cv=FOLDS, scoring="neg_log_loss")
    assert got == pytest.approx(want)


@pytest.mark.parametrize(
    ("model", "labels"),
    [("binomial", [0, 1]), ("binomial", ["yes", "no"]), ("baseline_logit", [True, False])],
)
def test_arrays_in_a_pipeline_match_logistic_regression(birthwt, model, labels):
    X, y = birthwt[["age", "lwt"]].to_numpy(), np.array(labels)[birthwt["low"]]
    ours = make_pipeline(StandardScaler(), Classifier(model)).fit(X, y)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-7)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_sparse_redundant_dummies_give_the_same_fit(people):
    X, y = people[COLUMNS], people["Sat"]
    direct = Classifier("proportional_odds").fit(X, y)
    piped = make_pipeline(OneHotEncoder(), Classifier("proportional_odds")).fit(X, y)
    assert piped.predict_proba(X) == pytest.approx(direct.predict_proba(X))


def test_sample_weight_is_counts(housing, people):
    estimator = Classifier("proportional_odds")
    counted = clone(estimator).fit(housing[COLUMNS], housing["Sat"], housing["Freq"]).result_
    expanded = estimator.fit(people[COLUMNS], people["Sat"]).result_
    pd.testing.assert_frame_equal(counted.coefficients(), expanded.coefficients())


def test_a_class_with_no_weight_has_no_probability(housing):
    weights = housing["Freq"] * (housing["Sat"] != "Low")
    model = Classifier(formula="1").fit(housing[COLUMNS], housing["Sat"], weights)
    assert model.predict_proba(housing[COLUMNS])[0] == pytest.approx(np.array([668, 0, 446]) / 1114)


def test_rows_are_matched_by_position_and_names_may_clash(birthwt):
    X = birthwt[["age", "lwt"]].set_axis(["y", "sample_weight"], axis=1).set_axis([7] * 189)
    model = Classifier("binomial").fit(X, birthwt["low"].rename(None), np.ones(189))
    want = catreg.binomial("low ~ age + lwt", birthwt).predict().to_numpy()
    assert pickle.loads(pickle.dumps(model)).predict_proba(X)[:, 1] == pytest.approx(want)
    assert list(X) == ["y", "sample_weight"]


def test_grid_search_over_formulas_and_links(people):
    grid = {"formula": ["Cont", "~ Infl + Type + Cont"], "link": ["logit", "probit"]}
    search = GridSearchCV(Classifier("proportional_odds"), grid, cv=FOLDS, scoring="neg_log_loss")
    search.fit(people[COLUMNS], people["Sat"])
    assert search.best_params_["formula"] == "~ Infl + Type + Cont"
    assert len(set(search.cv_results_["mean_test_score"])) == 4


def test_recoded_labels_keep_their_order(people):
    X, y = people[COLUMNS], people["Sat"]
    estimator = Classifier("proportional_odds", levels=LEVELS)
    got = cross_val_predict(estimator, X, y, cv=FOLDS, method="predict_proba")
    train, test = next(FOLDS.split(X))
    want = catreg.proportional_odds("Sat ~ .", people.iloc[train]).predict(people.iloc[test])
    assert got[test] == pytest.approx(want[sorted(LEVELS)].to_numpy())
    with pytest.raises(DataError, match="Pass levels="):
        cross_val_predict(Classifier("proportional_odds"), X, y, method="predict_proba")


def test_loglinear_matches_poisson_regressor_with_weights_and_exposure(rng):
    X = pd.DataFrame({"a": rng.normal(size=200), "years": rng.uniform(1, 3, 200)})
    y, weights = rng.poisson(X["years"] * np.exp(0.4 * X["a"])), rng.integers(4, size=200)
    ours = LoglinearRegressor(exposure="years").fit(X, y, weights)
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    theirs.fit(X[["a"]], y / X["years"], weights * X["years"])
    assert ours.predict(X) == pytest.approx(theirs.predict(X[["a"]]) * X["years"].to_numpy())
    scoring = "neg_mean_poisson_deviance"
    full, null = (cross_val_score(LoglinearRegressor(f), X, y, scoring=scoring) for f in ".1")
    assert full.mean() > null.mean()


def test_separated_classes_still_have_predictions():
    iris = catreg.datasets.load("iris")
    X, y = iris.drop(columns="Species"), iris["Species"]
    with pytest.warns(catreg.SeparationWarning, match="uses Firth's"):
        scores = cross_val_score(Classifier(), X, y, cv=FOLDS, scoring="neg_log_loss")
    want = cross_val_score(Classifier(firth=True), X, y, cv=FOLDS, scoring="neg_log_loss")
    assert scores == pytest.approx(want)
    assert scores.min() > -0.3
    for estimator in Classifier(firth=False), Classifier("poisson_surrogate"):
        with pytest.warns(catreg.SeparationWarning, match="is the limit"):
            assert estimator.fit(X, y).result_.separated


def test_refusals(people):
    X, y = people[COLUMNS], people["Sat"]
    with pytest.raises(DataError, match="has no order"):
        Classifier("proportional_odds").fit(X, y.astype(str))
    with pytest.raises(DataError, match="takes two classes"):
        Classifier("binomial").fit(X, y)
    with pytest.raises(DataError, match="is not known"):
        Classifier("polr").fit(X, y)
    with pytest.raises(FormulaError, match="no left side"):
        Classifier(formula="Sat ~ Infl").fit(X, y)
    with pytest.raises(DataError, match="row labelled 0 has no prediction"):
        Classifier().fit(X, y).predict(X.assign(Infl=X["Infl"].shift()))
