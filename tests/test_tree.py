import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import catreg
from catreg import DataError, FormulaError, classification_tree

HERE = Path(__file__).parent
R_CASES = json.loads((HERE / "tree_reference/figures.json").read_text())  # made by make.R
IRIS, HOUSING = catreg.datasets.load("iris"), catreg.datasets.load("housing")
TREE = classification_tree("Species ~ .", IRIS)


def read(name):
    paths = (HERE / folder / name for folder in ("tree_reference", "reference/data", "../datasets"))
    frame = pd.read_csv(next(filter(Path.exists, paths)))
    return frame.assign(fold=frame.index % 5)


def likelihood_ratio(table):
    table = np.asarray(table)
    test = stats.chi2_contingency(table[:, table.any(axis=0)], False, "log-likelihood")
    return test.statistic


def root_gain(tree):
    return tree.nodes["deviance"][[1, 2, 3]] @ np.array([1, -1, -1])


def test_iris_example():
    assert TREE.nodes["deviance"][1] == pytest.approx(329.584, abs=5e-4)
    assert TREE.variables_used == ["Sepal_Length", "Petal_Length", "Petal_Width"]
    lines = [" ".join(line.split()) for line in str(TREE).splitlines()]
    assert lines[2].endswith("n deviance class setosa versicolor virginica")
    assert "13) Petal_Length >= 4.95 * 6 7.638 virginica 0.000 0.333 0.667" in lines
    assert "Training residual mean deviance: 18.05 / 144 = 0.1253" in lines
    assert "Training misclassified: 4 of 150" in lines
    assert (TREE.classify() != IRIS["Species"]).sum() == 4
    assert TREE.locate().value_counts().to_dict() == TREE.nodes.query("is_leaf")["n"].to_dict()


@pytest.mark.parametrize("case", R_CASES, ids=lambda case: case["formula"])
def test_matches_r(case):
    frame = read(case["data"])
    for name in case["ordered"]:
        frame[name] = pd.Categorical(frame[name], ordered=True)
    tree = classification_tree(
        case["formula"], frame, counts=case["counts"], min_gain=case["min_gain"]
    )
    assert tree.nodes.index.tolist() == case["node"]
    assert tree.nodes["variable"].fillna("<leaf>").tolist() == case["variable"]
    assert tree.nodes["n"].tolist() == case["n"]
    assert_allclose(tree.nodes["deviance"], case["deviance"], rtol=1e-10)
    assert tree.misclassified == case["misclassified"]
    assert tree.prune(3).nodes.index.tolist() == case["best_three"]
    for method, expected in case["paths"].items():
        path = tree.pruning_path(method)
        assert path["n_leaves"].tolist() == expected["n_leaves"]
        assert_allclose(path["cost"], expected["cost"], rtol=1e-10)
        assert_allclose(path["penalty"][1:], expected["penalty"], rtol=1e-10)
        if expected["held_out"]:
            costs = tree.cross_validate("fold", method)["held_out_cost"]
            assert_allclose(costs, expected["held_out"], rtol=1e-10)


def test_the_three_shapes_give_one_tree():
    long = HOUSING.assign(rank=HOUSING["Infl"].cat.codes * 1.5).drop(columns="Infl")
    rows = long.loc[long.index.repeat(long["Freq"])].drop(columns="Freq")
    wide = long.pivot(index=["rank", "Type", "Cont"], columns="Sat", values="Freq")
    wide = wide.set_axis(list(wide.columns), axis=1).reset_index()[["Type", "Cont", "rank", *wide]]
    expected = classification_tree("Sat ~ .", rows, min_gain=0, min_leaf=40)
    assert expected.n_leaves > 10
    for tree in (
        classification_tree("Sat ~ .", long, counts="Freq", min_gain=0, min_leaf=40),
        classification_tree("Low + Medium + High ~ .", wide, min_gain=0, min_leaf=40),
    ):
        pd.testing.assert_frame_equal(tree.nodes, expected.nodes)


@pytest.mark.parametrize("seed", range(15))
def test_the_root_split_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, [7, 12, 5, 6], (40, 4)), columns=["y", "x", "f", "n"])
    table = frame.pivot_table("n", frame.index, "y", "sum", fill_value=0)
    subsets = (s for size in (1, 2) for s in itertools.combinations(range(5), size))
    sides = [frame["x"] < cut for cut in range(12)] + [frame["f"].isin(s) for s in subsets]
    splits = [np.array([table[left].sum(), table[~left].sum()]) for left in sides]
    best = max(likelihood_ratio(split) for split in splits if split.sum(axis=1).min() >= 15)
    tree = classification_tree("y ~ x + C(f)", frame, counts="n", min_leaf=15)
    assert root_gain(tree) == pytest.approx(best)


def test_a_value_on_the_threshold_goes_right():
    frame = pd.DataFrame({"x": [0.1] * 5 + [0.2] * 5, "y": list("aaaaabbbbb")})
    tree = classification_tree("y ~ x", frame)
    assert tree.classify(pd.DataFrame({"x": [0.1499, 0.15]})).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "pair", [(1.0, np.nextafter(1, 2)), (1.7e9, 1.7e9 + 1), (1e307, 1.1e307), (-1, 1), (0, 5e-324)]
)
def test_the_threshold_as_printed_parts_its_neighbours(pair):
    frame = pd.DataFrame({"x": np.repeat(pair, 5), "y": list("aaaaabbbbb")})
    tree = classification_tree("y ~ x", frame)
    assert tree.misclassified == 0
    assert pair[0] < float(tree.nodes["split"][2].split()[-1]) <= pair[1]


def test_a_tie_goes_to_the_earlier_predictor():
    frame = IRIS.assign(mirror=-IRIS["Petal_Length"], small=IRIS["Petal_Length"] < 2)
    for names in itertools.permutations(["mirror", "small", "Petal_Width"]):
        tree = classification_tree(f"Species ~ {' + '.join(names)}", frame)
        assert tree.nodes["variable"][1] == names[0]


def test_a_factor_of_hundreds_of_levels_is_split_by_its_groups():
    rng = np.random.default_rng(0)
    p = np.array([[0.4, 0.4, 0.1, 0.1], [0.1, 0.1, 0.4, 0.4]])[np.arange(400) % 2]
    frame = pd.DataFrame(rng.multinomial(100, p), columns=list("abcd")).reset_index()
    tree = classification_tree("a + b + c + d ~ C(index)", frame)
    assert tree.nodes["left_levels"][1] == tuple(range(0, 400, 2))


def test_missing_values():
    frame = IRIS.set_axis([f"r{i}" for i in range(150)])
    frame.loc["r0", "Petal_Length"] = frame.loc["r1", "Sepal_Width"] = np.nan
    tree = classification_tree("Species ~ .", frame)
    assert (tree.nobs, tree.n_dropped) == (148, 2)
    assert tree.nodes.equals(classification_tree("Species ~ .", frame.dropna()).nodes)
    assert tree.predict().isna().any(axis=1).to_dict() == {r: r == "r0" for r in frame.index}
    assert pd.isna(tree.classify()["r0"])
    assert tree.locate()["r0"] == 0


def test_a_level_that_a_node_never_saw_stops_there():
    cells = [
        (0, "p", "a", 20),
        (0, "q", "b", 10),
        (1, "p", "c", 30),
        (1, "q", "c", 30),
        (1, "r", "c", 5),
    ]
    frame = pd.DataFrame(cells, columns=["x", "f", "y", "n"])
    tree = classification_tree("y ~ x + f", frame, counts="n")
    assert_allclose(tree.predict({"x": [0, 0], "f": ["r", "q"]}), [[2 / 3, 1 / 3, 0], [0, 1, 0]])
    with pytest.raises(DataError, match="'f' has 's', which the fit never saw"):
        tree.predict({"x": [0], "f": ["s"]})


def test_a_tree_deeper_than_an_integer_has_bits():
    frame = pd.DataFrame({"x": range(200), "y": [0, 1] * 100})
    tree = classification_tree("y ~ x", frame, min_split=2, min_leaf=1, min_gain=0)
    assert tree.nodes["depth"].max() > 100
    assert tree.classify().tolist() == frame["y"].tolist()
    assert tree.locate().nunique() == tree.prune(200).n_leaves == 200


def test_a_tree_with_no_split():
    tree = classification_tree("Species ~ 1", IRIS).prune(rng=0)
    assert (tree.n_leaves, tree.misclassified) == (1, 100)
    assert_allclose(tree.predict(IRIS[:2]), 1 / 3)
    assert "Variables used: none" in str(tree)


def test_cross_validation_prunes_noise_away():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["x", "u", "v"])
    frame["y"] = rng.random(600) < np.where(frame["x"] > 0, 0.85, 0.15)
    tree = classification_tree("y ~ .", frame, min_gain=0.002)
    assert tree.n_leaves > 20
    assert tree.prune(rng=1).variables_used == ["x"]
    assert tree.cross_validate(rng=1).equals(tree.cross_validate(rng=1))


@pytest.mark.parametrize("scale", [1, 10**7])
def test_folds_divide_people_and_not_the_rows_that_count_them(scale):
    frame = HOUSING.assign(Freq=HOUSING["Freq"] * scale)
    path = classification_tree("Sat ~ 1", frame, counts="Freq").cross_validate(rng=0)
    assert_allclose(path["held_out_cost"].iloc[-1], path["cost"].iloc[-1], rtol=0.003)


def test_pruning_by_penalty_minimises_the_penalised_cost():
    path = TREE.pruning_path()
    for penalty in 0, 4.5, 10, 100, 1000:
        pruned = TREE.prune(penalty=penalty)
        least = (path["cost"] + penalty * path["n_leaves"]).min()
        assert pruned.deviance + penalty * pruned.n_leaves == pytest.approx(least)


def test_a_lazy_source_is_refused():
    polars = pytest.importorskip("polars")
    with pytest.raises(DataError, match="A tree needs the rows in memory"):
        classification_tree("Species ~ .", polars.from_pandas(IRIS).lazy())


def test_a_tree_survives_pickling():
    tree = classification_tree("Species ~ center(Petal_Length) + Petal_Width", IRIS)
    assert pickle.loads(pickle.dumps(tree)).predict(IRIS[60:80]).equals(tree.predict()[60:80])


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("Sat ~ Infl * Type", {}, FormulaError, "'Infl:Type' is an interaction"),
        ("Sat ~ bs(Freq, df=4)", {}, FormulaError, "several columns"),
        ("Sat ~ C(np.arange(72) + 0 * Freq)", {}, FormulaError, "only memorise"),
        ("Sat ~ Inlf", {}, FormulaError, "Did you mean 'Infl'"),
        ("Sat ~ Infl", {"counts": "share"}, DataError, "'share' is 0.21 in the row labelled 0"),
        ("Sat ~ Infl", {"weights": "Freq"}, DataError, "counts="),
        ("Sat ~ Infl", {"firth": True}, TypeError, "no option 'firth'"),
        ("Sat ~ Infl", {"min_leaf": 0}, DataError, "min_leaf=0"),
        ("Sat ~ Infl", {"min_gain": 5}, DataError, "min_gain=5"),
    ],
)
def test_bad_trees(formula, options, error, message):
    with pytest.raises(error, match=message):
        classification_tree(formula, HOUSING.assign(share=HOUSING["Freq"] / 100), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TREE.prune(3, penalty=1), "Give one"),
        (lambda: TREE.prune(method="gini"), "'gini' is not known"),
        (lambda: TREE.cross_validate(1), "folds=1"),
        (lambda: TREE.cross_validate(151), "150 people"),
        (lambda: TREE.cross_validate("fold"), "no column 'fold'"),
        (lambda: TREE.predict(IRIS[["Petal_Length"]]), "no column 'Sepal_Length'"),
        (lambda: classification_tree("y ~ 1", {"y": np.arange(2000) / 7}), "2,000 classes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(DataError, match=message):
        call()
