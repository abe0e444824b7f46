import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

import catreg
from catreg import DataError, regression_table

MAIN = "Sat ~ Infl + Type + Cont"
AWKWARD = ["$5 to $10", "<b>&amp;", "50% a_b", "[x]|*y*", "back\\slash {~^#}"]


def numbers(*args, **kwargs):
    return regression_table(*args, **kwargs).as_frame()


def cells(*args, **kwargs):
    return regression_table(*args, **kwargs).as_frame(formatted=True)


@pytest.fixture
def ordinal(housing):
    return catreg.proportional_odds(MAIN, housing, counts="Freq")


@pytest.fixture
def awkward(rng):
    data = pd.DataFrame({"a <i>": rng.choice(AWKWARD, 300), "y": rng.integers(2, size=300)})
    return catreg.binomial("y ~ `a <i>`", data)


def test_ratios_and_limits_are_those_of_statsmodels(birthwt):
    formula = "low ~ C(race, Treatment(2)) * smoke + age"
    stock = smf.logit(formula, birthwt).fit(disp=0)
    table = numbers(catreg.binomial(formula, birthwt), alpha=0.1).set_index(["variable", "level"])
    race, times = "C(race, Treatment(2))", "\N{MULTIPLICATION SIGN}"
    names = {
        ("race", "1"): f"{race}[T.1]",
        ("race", "3"): f"{race}[T.3]",
        (f"race {times} smoke", "3"): f"{race}[T.3]:smoke",
        ("age", ""): "age",
    }
    for row, name in names.items():
        want = [*np.exp([stock.params[name], *stock.conf_int(0.1).loc[name]]), stock.pvalues[name]]
        got = table.loc[row, ["estimate", "conf_low", "conf_high", "p_value"]].to_list()
        assert got == pytest.approx(want, rel=1e-6)
    assert table.loc[("race", "2"), ["estimate", "status"]].to_list() == [1, "reference"]


def test_each_equation_and_interaction_cell_has_its_own_ratio(housing):
    fit = catreg.baseline_logit("Sat ~ Infl * Type", housing, counts="Freq", reference="Medium")
    table = numbers(fit).set_index(["equation", "level"])["estimate"]
    n = housing.groupby(["Sat", "Infl", "Type"], observed=True)["Freq"].sum()
    odds = n["High"] / n["Medium"]
    want = odds["High", "Atrium"] / odds["Low", "Atrium"] * odds["Low", "Tower"]
    got = table["High vs Medium", "High \N{MULTIPLICATION SIGN} Atrium"]
    assert got == pytest.approx(want / odds["High", "Tower"])


def test_housing_table_as_printed(ordinal):
    # R: exp(coef(polr(Sat ~ Infl + Type + Cont, housing, weights = Freq))), and its zeta.
    rows = cells(ordinal, thresholds=True).to_numpy().tolist()
    assert rows[:3] == [
        ["Infl", "Low", "627", "reference", ""],
        ["", "Medium", "659", "1.76 (1.44, 2.16)", "<0.001"],
        ["", "High", "395", "3.63 (2.83, 4.66)", "<0.001"],
    ]
    assert rows[-2][:4] == ["Threshold (link scale)", "Low|Medium", "", "-0.50 (-0.74, -0.25)"]
    assert len(cells(ordinal)) == len(rows) - 2


def test_counts_are_the_same_for_every_shape(housing, people, ordinal):
    wide = housing.pivot(index=["Infl", "Type", "Cont"], columns="Sat", values="Freq").reset_index()
    want = [n for c in ("Infl", "Type", "Cont") for n in people[c].value_counts(sort=False)]
    by_person = catreg.proportional_odds(MAIN, people)
    by_row = catreg.proportional_odds("Low + Medium + High ~ Infl + Type + Cont", wide)
    for fit in ordinal, by_person, by_row:
        assert numbers(fit)["n"].to_list() == want


def test_lazy_source_counts_every_row(rng):
    polars = pytest.importorskip("polars")
    n = 150_000
    data = pd.DataFrame(
        {"g": rng.choice(["a", "b"], n), "x": rng.normal(size=n), "y": rng.integers(2, size=n)}
    )
    fit = catreg.binomial("y ~ g + x", polars.from_pandas(data).lazy())
    assert numbers(fit)["n"][:2].to_list() == data.groupby("g").size().to_list()


def test_fits_share_counts_only_where_they_agree(birthwt):
    whole, part = (catreg.binomial("low ~ group", d) for d in (birthwt, birthwt[birthwt.age > 20]))
    assert list(cells([whole, whole.update("~ . + age")])).count("Events/N") == 1
    table = cells({"all": whole, "older": part})["Events/N"]
    older = birthwt.query("age > 20 and group == 'white'")["low"]
    assert table.iloc[0].to_list() == ["23/96", f"{older.sum()}/{len(older)}"]


@pytest.mark.parametrize(
    ("model", "options", "measure"),
    [
        ("binomial", {"success": "High"}, "Odds ratio"),
        ("binomial", {"success": "High", "link": "cloglog"}, "Hazard ratio"),
        ("binomial", {"success": "High", "link": "probit"}, "Coefficient"),
        ("continuation_ratio", {"link": "loglog", "reverse": True}, "Coefficient"),
        ("proportional_odds", {"link": "cloglog"}, "Inverse hazard ratio"),
        ("proportional_odds", {"scale": "~ Cont"}, "Coefficient"),
        ("proportional_odds", {"separate_slopes": ["Cont"]}, "Odds ratio"),
        ("adjacent_category", {"separate_slopes": True}, "Odds ratio"),
        ("poisson_surrogate", {}, "Odds ratio"),
    ],
)
def test_heading_follows_the_link(housing, model, options, measure):
    fit = getattr(catreg, model)(MAIN, housing, counts="Freq", **options)
    table, slopes = numbers(fit).query("status == ''"), fit.params.filter(regex=r"\[T")
    assert set(table["measure"]) == {measure}
    want = slopes if measure == "Coefficient" else np.exp(slopes)
    assert sorted(table["estimate"]) == pytest.approx(sorted(want))
    assert len(numbers(fit, thresholds=True).query("status == ''")) == len(fit.params)


def test_rate_ratios_are_ratios_of_totals(housing):
    table = numbers(catreg.loglinear("Freq ~ Infl + Sat", housing), variables="Sat")
    assert table["n"].to_list() == [567, 446, 668]
    assert table["estimate"].to_list() == pytest.approx([1, 446 / 567, 668 / 567])
    assert set(table["measure"]) == {"Rate ratio"}


def test_rows_follow_the_formula(birthwt):
    table = numbers(catreg.binomial("low ~ age + group + lwt", birthwt))
    assert table["variable"].unique().tolist() == ["age", "group", "lwt"]


def test_interactions_line_up_whatever_their_order(ordinal):
    table = cells([ordinal.update(f"~ {terms}") for terms in ("Infl * Type", "Type * Infl")])
    assert table.iloc[:, 3].to_list() == table.iloc[:, 5].to_list()


def test_aliased_infinite_and_tiny_estimates(birthwt):
    data = catreg.datasets.load("endometrial").assign(twice=lambda d: 2 * d.PI, no=lambda d: -d.NV)
    with pytest.warns(catreg.SeparationWarning):
        up, down = (catreg.binomial(f"HG ~ {x} + PI + twice", data) for x in ("NV", "no"))
    assert cells(up).iloc[[0, 2], 2].to_list() == ["inf (not finite)", "aliased"]
    assert re.fullmatch(r"0 \(0, 0\.\d+\)", cells(down, interval="profile").iloc[0, 2])
    grams = cells(catreg.binomial("low ~ I(lwt * 454)", birthwt)).iloc[0, 2]
    assert len(set(re.findall(r"[\d.]+", grams))) == 3


def test_renaming(housing):
    fit = catreg.baseline_logit("Sat ~ C(Cont)", housing, counts="Freq")
    renamed = {"Cont": {"Low": "little"}, "Sat": {"Low": "unhappy"}}
    table = numbers(fit, labels={"Cont": "Contact"}, level_labels=renamed)
    assert table.iloc[0, 1:4].to_list() == ["Medium vs unhappy", "Contact", "little"]


def test_baselines_are_not_passed_off_as_comparisons(birthwt):
    notes = regression_table(catreg.binomial("low ~ 0 + group", birthwt)).notes
    assert "group has no reference level" in notes[0]


def test_a_stored_fit_without_rows_has_no_counts(ordinal):
    stored = pickle.loads(pickle.dumps(ordinal))
    stored.remove_data()
    pd.testing.assert_frame_equal(cells(stored), cells(ordinal, counts=False))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"infl": "x"}}, "Did you mean 'Infl'"),
        ({"level_labels": {"Infl": {"low": "x"}}}, "Did you mean 'Low'"),
        ({"level_labels": {"Infl": ["a"]}}, "needs a dict"),
        ({"variables": ["Tpye"]}, "Did you mean 'Type'"),
        ({"digits": -1}, "digits"),
        ({"alpha": 95}, "alpha"),
    ],
)
def test_slips_are_refused(ordinal, options, message):
    with pytest.raises(DataError, match=message):
        regression_table(ordinal, **options)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_labels_stay_text_in_html(awkward):
    table = regression_table({"<script>": awkward})
    assert {*AWKWARD, "a <i>", "<script>"} <= set(Page(table.as_html()).texts)
    for document in table, awkward.summary(), awkward.drop1():
        tags = Page(document._repr_html_()).tags
        assert tags <= {"table", "thead", "tbody", "tr", "th", "td", "div", "p"}


def test_labels_stay_text_in_latex_and_markdown(awkward):
    table = regression_table({"a & b": awkward})
    latex, markdown = table.as_latex(), table.as_markdown()
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {4}
    assert not re.search(r"(?<!\\)[$%#_]|[~^<>]", latex)
    assert r"back\textbackslash{}slash" in latex
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {6}
    assert not re.search(r"(?<!\\)[$*_\[]|<", markdown)


def test_deviance_tables_print_rounded_but_keep_their_numbers(ordinal):
    table = catreg.anova(ordinal.update("~ 1"), ordinal)
    lines = [line.split() for line in str(table).splitlines()]
    assert lines[2:4] == [["0", "46", "217.456"], ["1", "40", "47.728", "6", "169.728", "<0.0001"]]
    assert 0 < table.loc[1, "p_value"] < 1e-30
    assert "Likelihood-ratio" in table.as_latex()


def test_summary_col_takes_fits_of_different_models(housing, birthwt, ordinal):
    fits = [
        ordinal,
        catreg.baseline_logit(MAIN, housing, counts="Freq"),
        catreg.loglinear("Freq ~ Infl + Sat", housing),
        catreg.binomial("low ~ age", birthwt),
        smf.logit("low ~ age", birthwt).fit(disp=0),
    ]
    info = {"N": lambda fit: f"{fit.nobs:.0f}"}
    table = summary_col(fits, model_names=list("abcde"), info_dict=info).tables[0]
    assert table.loc["Infl[T.High]", "a"] == "1.2888"
    assert table.loc["High:Infl[T.High]", "b"] == "1.6126"
    assert table.loc["age", "d"] == table.loc["age", "e"]
    assert table.loc["N"].to_list() == ["1681", "1681", "72", "189", "189"]


def test_limits_print_apart_from_their_estimate():
    fit = catreg.binomial("low ~ lwt + I(lwt ** 2 / 50)", catreg.datasets.load("birthwt"))
    for fitted in fit, fit.update("~ I(2 * lwt)"), fit.update("~ I(1000 * lwt)"):
        for text in cells(fitted)["Odds ratio (95% CI)"]:
            assert len(set(re.findall(r"[\d.]+", text))) == 3


def test_frames_of_estimates_print_every_column(housing):
    fit = catreg.proportional_odds(MAIN, housing, counts="Freq")
    frames = [fit.coefficients(), fit.coefficients(True), fit.slopes_by_cut()]
    for frame in *frames, fit.marginal_effects(kind="ratio"):
        header, _, first, *_ = str(frame).splitlines()
        assert header.split() == list(frame.columns)
        assert f"{frame.loc[0, 'estimate']:.4f}" in first
        assert "95% limits. Standard errors are from the model." in frame.as_markdown()
        assert str(pickle.loads(pickle.dumps(frame))) == str(frame)
    assert "High-Medium" in str(fit.t_test_pairwise("Infl"))


def test_a_long_frame_of_estimates_prints_in_brief():
    births = catreg.datasets.load("birthwt").assign(mother=lambda frame: frame.index)
    effects = catreg.binomial("low ~ age + lwt + smoke", births).marginal_effects(by="mother")
    assert len(effects) == 567 and len(str(effects).splitlines()) < 20
    assert effects._repr_html_().count("<tr") < 20


def test_a_clustered_fit_has_no_aic_in_its_note():
    wine = catreg.datasets.load("wine")
    for options, shown in ({}, True), ({"cluster": "judge"}, False):
        table = regression_table(catreg.proportional_odds("rating ~ temp", wine, **options))
        assert ("AIC" in table.notes[0]) is shown
