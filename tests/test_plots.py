import itertools
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from scipy import special, stats
from statsmodels.genmod.families import Poisson

import catreg
from catreg import DataError, plots

matplotlib.use("Agg")
LONG = "A label that goes on and on and on and on and on, number "


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def ordinal(housing):
    return catreg.proportional_odds("Sat ~ Infl + Type + Cont", housing, counts="Freq")


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(1)
    group = rng.choice(["$5^ to $10", "_under", LONG + "1", LONG + "2"], 600)
    latent = rng.logistic(size=600) + 2 * (group == "_under")
    y = pd.cut(latent, [-99, -1, 1, 99], labels=["_low", "$a^$", LONG])
    many = rng.choice([f"county {i}" for i in range(40)], 600)
    data = pd.DataFrame({"$g^$": group, "many": many, "x": rng.normal(size=600), "y": y})
    return data, catreg.proportional_odds("y ~ `$g^$` + x + many", data)


def drawn_texts(ax, monkeypatch):
    """Each string that reaches the canvas, none of them as mathematics, and its box."""
    ax.figure.canvas.draw()
    found, boxes, draw = [], {}, RendererAgg.draw_text

    def spy(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
        assert not ismath
        found.append(s)
        width, height, descent = self.get_text_width_height_descent(s, prop, False)
        box = (
            (x, y - height + descent, width, height)
            if angle == 0
            else (x - height + descent, y - width, height, width)
        )
        boxes[x, y, s] = matplotlib.transforms.Bbox.from_bounds(*box).padded(-1)
        draw(self, gc, x, y, s, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", spy)
    ax.figure.canvas.draw()
    return found, {key: box for key, box in boxes.items() if key[2].strip()}


EVERY_PLOT = {
    "curves": lambda data, fit, ax: plots.probabilities(fit, "x", "$g^$", ax=ax),
    "points": lambda data, fit, ax: plots.probabilities(fit, "many", ax=ax),
    "forest": lambda data, fit, ax: plots.forest({"_low": fit, "$a^$": fit.update("~ x")}, ax=ax),
    "logits": lambda data, fit, ax: plots.cumulative_logits(fit, "$g^$", ax=ax),
    "mosaic": lambda data, fit, ax: plots.mosaic(fit, ["$g^$"], ax=ax),
    "residuals": lambda data, fit, ax: plots.residuals(fit, "pearson", ax=ax),
    "influence": lambda data, fit, ax: plots.influence(
        catreg.baseline_logit("y ~ 1", data.assign(z=data["y"]), aggregate="z"), ax=ax
    ),
    "tree": lambda data, fit, ax: plots.tree(catreg.classification_tree("y ~ .", data), ax=ax),
    "simplex": lambda data, fit, ax: plots.simplex(fit.predict(), ax=ax),
}


@pytest.mark.parametrize("name", EVERY_PLOT)
def test_labels_stay_text_and_clear_of_each_other(awkward, name, monkeypatch):
    ax = EVERY_PLOT[name](*awkward, None)
    texts, boxes = drawn_texts(ax, monkeypatch)
    for label in "_low", "$a^$":
        assert any(label in text for text in texts)
    assert [
        (a, b) for a, b in itertools.combinations(boxes, 2) if boxes[a].overlaps(boxes[b])
    ] == []
    page = ax.figure.bbox
    assert [key for key, box in boxes.items() if box.x0 < 0 or box.x1 > page.x1] == []


@pytest.mark.parametrize("name", EVERY_PLOT)
def test_given_axes_are_used_and_returned(awkward, name):
    ax = Figure().add_subplot()
    assert EVERY_PLOT[name](*awkward, ax) is ax
    assert ax.has_data()


def test_importing_loads_no_extra_and_a_missing_one_is_explained():
    code = """
import sys, catreg
assert not {"matplotlib", "sklearn"} & set(sys.modules)
sys.modules["matplotlib"] = sys.modules["sklearn"] = None
for use in "catreg.plots.simplex(catreg.Multinomial(1, [1, 0, 0]))", "import catreg.sklearn":
    try:
        exec(use)
    except ModuleNotFoundError as error:
        print(error)
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert '".[plot]"' in said.stdout
    assert '".[sklearn]"' in said.stdout


def test_curves_and_bands_are_those_of_statsmodels(birthwt):
    ax = plots.probabilities(catreg.binomial("low ~ lwt * smoke", birthwt), "lwt", "smoke")
    stock = smf.logit("low ~ lwt * smoke", birthwt).fit(disp=0)
    for smoke in 0, 1:
        x, y = ax.lines[smoke].get_data()
        want = stock.get_prediction(pd.DataFrame({"lwt": x, "smoke": smoke})).summary_frame()
        assert y == pytest.approx(want["predicted"].to_numpy())
        band = ax.collections[smoke].get_paths()[0].vertices
        limits = want.iloc[0][["ci_lower", "ci_upper"]].to_numpy()
        assert np.unique(band[band[:, 0] == x[0], 1]) == pytest.approx(limits)


def test_points_of_a_saturated_fit_are_the_observed_shares(people):
    fit = catreg.baseline_logit("Sat ~ Infl * Cont", people)
    ax = plots.probabilities(fit, "Infl", at={"Cont": "High"}, levels="Medium")
    shares = (people["Sat"] == "Medium").groupby([people["Cont"], people["Infl"]]).mean()
    assert ax.lines[0].get_ydata() == pytest.approx(shares["High"].to_numpy())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["Low", "Medium", "High"]


def test_numeric_codes_in_c_are_levels(birthwt):
    ax = plots.probabilities(catreg.binomial("low ~ C(race)", birthwt), "race")
    assert ax.lines[0].get_ydata() == pytest.approx(
        birthwt.groupby("race")["low"].mean().to_numpy()
    )


def test_forest_puts_each_ratio_on_its_row(ordinal):
    ax = plots.forest(ordinal)
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    points = [line.get_xydata()[0] for line in ax.lines if line.get_marker() == "o"]
    found = {names[int(y)]: x for x, y in points}
    # R: coef(polr(Sat ~ Infl + Type + Cont, housing, weights = Freq))
    assert (found["Tower"], found["Terrace"]) == pytest.approx((1, np.exp(-1.0910)), rel=1e-4)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Odds ratio (95% CI)")


def test_forest_marks_infinite_and_aliased_estimates(monkeypatch):
    data = catreg.datasets.load("endometrial").assign(twice=lambda d: 2 * d["PI"])
    with pytest.warns(catreg.SeparationWarning):
        fit = catreg.binomial("HG ~ NV + PI + twice", data)
    ax = plots.forest(fit)
    (arrow,) = [line for line in ax.lines if line.get_marker() == ">"]
    assert arrow.get_xydata().tolist() == [[ax.get_xlim()[1], 0]]
    assert {"aliased", "inf (not finite)"} <= set(drawn_texts(ax, monkeypatch)[0])


def test_forest_does_not_mix_ratios_with_coefficients(birthwt):
    fits = [catreg.binomial("low ~ age", birthwt, link=link) for link in ("logit", "probit")]
    ax = plots.forest(fits)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("linear", "Coefficient (95% CI)")


def test_cumulative_logits_are_those_of_the_margin(ordinal, people):
    ax = plots.cumulative_logits(ordinal, "Type")
    observed = (people["Sat"] <= "Medium").groupby(people["Type"]).mean().to_numpy()
    fitted = (1 - ordinal.predict(people)["High"]).groupby(people["Type"]).mean().to_numpy()
    assert ax.collections[1].get_offsets().data[:, 1] == pytest.approx(special.logit(observed))
    assert ax.lines[1].get_ydata() == pytest.approx(special.logit(fitted))
    assert len(plots.cumulative_logits(ordinal).collections[0].get_offsets()) == 24


def test_an_empty_side_of_a_cut_is_on_the_edge(wine):
    ax = plots.cumulative_logits(catreg.proportional_odds("rating ~ temp", wine), "temp")
    edges = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines}
    assert (edges["v"], edges["^"]) == ([[1, ax.get_ylim()[0]]], [[0, ax.get_ylim()[1]]])


@pytest.mark.parametrize("model", ["loglinear", "baseline_logit"])
def test_mosaic_areas_are_counts_and_shades_are_residuals(housing, people, model):
    if model == "loglinear":
        ax = plots.mosaic(catreg.loglinear("Freq ~ Infl + Sat", housing))
    else:
        ax = plots.mosaic(catreg.baseline_logit("Sat ~ 1", people), ["Infl"])
    table = pd.crosstab(people["Infl"], people["Sat"]).to_numpy()
    areas = np.array([tile.get_width() * tile.get_height() for tile in ax.patches])
    assert areas / areas.sum() == pytest.approx(table.ravel() / 1681)
    expected = stats.contingency.expected_freq(table)
    legend = ax.get_legend()
    meaning = {p.get_facecolor(): t.get_text() for p, t in zip(legend.get_patches(), legend.texts)}
    names = ["below -4", "-4 to -2", "-2 to 2", "2 to 4", "above 4"]
    want = pd.cut(
        ((table - expected) / expected**0.5).ravel(), [-99, -4, -2, 2, 4, 99], labels=names
    )
    assert [meaning[tile.get_facecolor()] for tile in ax.patches] == list(want)


def test_residuals_and_influence_are_those_of_statsmodels(housing):
    formula = "Freq ~ Infl + Type + Cont + Sat"
    fit, stock = (
        catreg.loglinear(formula, housing),
        smf.glm(formula, housing, family=Poisson()).fit(),
    )
    points = plots.residuals(fit, "pearson").lines[1].get_xydata()
    assert points == pytest.approx(np.column_stack([stock.mu, stock.resid_pearson]))
    ax, distance = plots.influence(fit), stock.get_influence().cooks_distance[0]
    assert ax.lines[0].get_ydata() == pytest.approx(np.asarray(distance), rel=1e-5)
    assert ax.get_legend().texts[0].get_text() == f"row {np.argmax(distance)}"


def test_tree_shows_every_split_and_leaf():
    tree = catreg.classification_tree("Species ~ .", catreg.datasets.load("iris"))
    texts = [text.get_text() for text in plots.tree(tree).texts]
    assert len(texts) == 10 + 6
    assert {"Petal_Length < 2.45", "setosa, n = 50", "virginica, n = 40"} <= set(texts)
    assert len(plots.tree(tree, max_depth=1).texts) == 2 + 2


def test_simplex_places_patterns_by_their_shares():
    ax = plots.simplex(catreg.Multinomial(4, [0.5, 0.3, 0.2]))
    dots = ax.collections[0]
    mode = dots.get_array().argmax()
    assert (len(dots.get_array()), dots.get_array()[mode]) == (15, pytest.approx(0.18))
    assert dots.get_offsets().data[mode] == pytest.approx([0.25 + 0.25 / 2, 0.25 * 0.75**0.5])


def test_simplex_zooms_without_losing_a_draw():
    posterior = catreg.dirichlet_posterior([727, 583, 137])
    near, far = (plots.simplex(posterior, zoom=z).collections[0].get_offsets() for z in (1, 0))
    assert len(near) == len(far) == 2000
    assert near.std(axis=0)[0] > 3 * far.std(axis=0)[0]
    assert far[:, 1].mean() == pytest.approx(138 / 1450 * 0.75**0.5, rel=0.01)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: plots.probabilities(fit, "infl"), "Did you mean 'Infl'"),
        (lambda fit: plots.probabilities(fit, "Infl", levels="low"), "Did you mean 'Low'"),
        (lambda fit: plots.probabilities(fit, "Infl", at={"Cont": ["Low", "High"]}), "by='Cont'"),
        (lambda fit: plots.forest(fit.update("~ 1")), "no slopes"),
        (lambda fit: plots.mosaic(fit, ["Infl", "Type", "Cont", "Freq"]), "1 to 3 columns"),
        (lambda fit: plots.residuals(fit.params), "not a Series"),
        (lambda fit: plots.tree(fit), "not a Result"),
        (lambda fit: plots.simplex(catreg.Multinomial(2, [0.5, 0.5])), "three categories"),
        (lambda fit: plots.simplex(-fit.predict()), "row labelled 0"),
    ],
)
def test_refusals(ordinal, draw, message):
    with pytest.raises(DataError, match=message):
        draw(ordinal)


def test_panels_that_share_an_axis_cut_nothing_off(ordinal):
    panels = plt.subplots(1, 2, sharey=True)[1]
    for ax, influence in zip(panels, ["Low", "High"]):
        plots.probabilities(ordinal, "Type", at={"Infl": influence}, levels="High", ax=ax)
    highest = ordinal.predictions(at={"Type": "Tower", "Infl": "High"})["conf_high"].max()
    assert panels[0].get_ylim()[0] == 0 and panels[0].get_ylim()[1] > highest

    panels = plt.subplots(1, 2, sharey=True)[1]
    wide = plots.cumulative_logits(ordinal, "Infl", ax=panels[0]).get_ylim()
    assert plots.cumulative_logits(ordinal, "Cont", ax=panels[1]).get_ylim() == wide
