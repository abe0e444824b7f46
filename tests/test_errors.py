"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from helpers import each_model, fit_model, mixed_frame

import catreg
from catreg import DataError, FormulaError


def changed(column, value, dtype=None):
    frame = mixed_frame().astype({column: dtype} if dtype else {})
    frame.loc[5, column] = value
    return frame


def typed(pattern):
    return mixed_frame().assign(x=lambda f: (f.k + 1).map(pattern.format))


FRAME = mixed_frame()
BAD_PREDICTORS = {
    "misspelt": ("flga", FRAME, FormulaError, "'flga'.*Did you mean 'flag'"),
    "misspelt in a call": ("np.log(K)", FRAME, FormulaError, "'K'.*Did you mean 'k'"),
    "infinite": ("x", changed("x", np.inf), DataError, "'x' is inf in the row labelled 5"),
    "infinite in a call": (
        "center(x)",
        changed("x", -np.inf),
        DataError,
        "'x' is -inf in the row labelled 5",
    ),
    "log of zero": ("np.log(k)", FRAME, DataError, r"'np.log\(k\)' is -inf"),
    "root of a negative": ("np.sqrt(x)", FRAME, DataError, r"'np.sqrt\(x\)' is nan"),
    "all missing": ("x", FRAME.assign(x=np.nan), DataError, "No rows.*'x' is missing in 400"),
    "no rows": ("x", FRAME[:0], DataError, "no rows"),
    "duplicate names": (
        "x",
        FRAME.rename(columns={"k": "x"}),
        DataError,
        "duplicate column names: 'x'",
    ),
    "case": ("g", changed("g", "A"), DataError, "'g'.*case or spacing: 'A' and 'a'"),
    "spacing": ("g", changed("g", "b\u00a0"), DataError, "'g'.*case or spacing"),
    "blank": ("g", changed("g", " "), DataError, "'g' has the blank label"),
    "decimal comma": ("x", typed("{},5"), DataError, "'x' is text but mostly holds numbers.*,5"),
    "thousands": ("x", typed("{} 200"), DataError, "mostly holds numbers"),
    "per cent": ("x", typed("{}%"), DataError, "mostly holds numbers"),
    "stray text": ("x", changed("x", "n/a", object), DataError, "mostly holds numbers; see 'n/a'"),
    "stray among text": (
        "x",
        changed("x", "n/a", str),
        DataError,
        "mostly holds numbers; see 'n/a'",
    ),
    "two numbers, two strays": (
        "x",
        FRAME.assign(x=["n/a", "?", *"05" * 199]),
        DataError,
        "mostly holds numbers",
    ),
    "a random effect": ("x + (1 | g)", FRAME, FormulaError, "random effect"),
    "dates": (
        "x",
        FRAME.assign(x=pd.date_range("2020", periods=400)),
        DataError,
        "'x' holds dates",
    ),
    "complex": ("x", FRAME.assign(x=1j), DataError, "complex"),
    "lists": ("x", FRAME.assign(x=[[1]] * 400), DataError, "one number or label"),
    "absurd units": ("I(x * 1e200)", FRAME, DataError, "Change its units"),
    "caret": ("(g + x)^2", FRAME, FormulaError, r"\(a \+ b\) \*\* 2"),
    "bare square": ("x + x**2", FRAME, FormulaError, r"I\(x \*\* 2\)"),
    "R's log": ("log(k)", FRAME, FormulaError, "np.log"),
    "R's factor": ("factor(k)", FRAME, FormulaError, r"C\(x\)"),
    "fillna": ("x.fillna(0)", FRAME, FormulaError, "dropped before"),
    "unbalanced": ("(g + x", FRAME, FormulaError, "not a valid formula"),
    "a scalar": ("x.mean()", FRAME, FormulaError, "one value for each row"),
    "no such reference": ("C(g, Treatment('z'))", FRAME, FormulaError, "level 'z'"),
    "unlisted level": ("C(g, levels=['a', 'b'])", FRAME, DataError, "'g' has 'c'"),
    "not a frame": ("x", FRAME.to_numpy(), DataError, "frame with named columns"),
}


@each_model
@pytest.mark.parametrize("case", BAD_PREDICTORS)
def test_bad_predictors(model, case):
    right, frame, error, message = BAD_PREDICTORS[case]
    with pytest.raises(error, match=message):
        fit_model(model, right, frame)


@pytest.mark.filterwarnings("ignore::catreg.SeparationWarning")
@pytest.mark.parametrize("case", ["case", "spacing", "blank", "decimal comma", "per cent"])
def test_a_declared_factor_is_taken_at_its_word(case):
    name, frame, *_ = BAD_PREDICTORS[case]
    for right, data in (f"C({name})", frame), (name, frame.astype({name: "category"})):
        assert len(fit_model("loglinear", right, data).params) == frame[name].nunique()


TEXT = FRAME.astype({"y": str})
BAD_CALLS = [
    ("loglinear", "events ~ x", changed("events", -1), {}, "'events' is -1 in the row labelled 5"),
    ("loglinear", "events ~ x", changed("events", np.inf, float), {}, "'events' is inf"),
    ("loglinear", "g ~ x", FRAME, {}, "'g' serves as a count"),
    ("loglinear", "events ~ x", FRAME, {"exposure": "k"}, "'k' is 0.*positive"),
    ("loglinear", "events ~ x", FRAME, {"counts": "k"}, "neither counts="),
    ("loglinear", "events ~ x", FRAME, {"offset": FRAME.x}, "name of a column"),
    ("baseline_logit", "y ~ x", changed("k", -2), {"counts": "k"}, "'k' is -2"),
    ("baseline_logit", "y ~ x", FRAME, {"counts": "Events"}, "Did you mean 'events'"),
    ("baseline_logit", "y ~ x", FRAME.assign(k=0), {"counts": "k"}, "no people"),
    ("baseline_logit", "y ~ x", FRAME, {"weights": "k"}, "counts=.*Survey"),
    ("baseline_logit", "y ~ x", FRAME, {"offset": "x"}, "no offset="),
    ("baseline_logit", "y ~ x", FRAME, {"reference": "Low"}, "Did you mean 'low'"),
    ("baseline_logit", "y ~ x", FRAME, {"aggregate": ["g"]}, "'x' varies within"),
    ("baseline_logit", "y ~ x", FRAME[FRAME.y == "mid"], {}, "only the level 'mid'"),
    ("baseline_logit", "g ~ x", changed("g", "A"), {}, "case or spacing"),
    ("baseline_logit", "k + events ~ x", FRAME, {"counts": "k"}, "already gives wide counts"),
    ("proportional_odds", "y ~ x", TEXT, {}, "no order.*levels="),
    ("continuation_ratio", "y ~ x", TEXT.astype({"y": "category"}), {}, "no order"),
    ("adjacent_category", "y ~ x", TEXT, {"levels": ["low", "high"]}, "'y' has 'mid'"),
    ("proportional_odds", "y ~ x", FRAME, {"link": "identity"}, "'identity' is not known"),
    ("proportional_odds", "y ~ x", FRAME, {"firth": True}, "no firth=True"),
    ("binomial", "y ~ x", FRAME.assign(y=FRAME.flag + 1), {}, "levels 1, 2.*success=2"),
    ("binomial", "y ~ x", FRAME.assign(y=np.where(FRAME.flag, "yes", "no")), {}, "success='yes'"),
    ("binomial", "y ~ x", FRAME, {"success": "High"}, "Did you mean 'high'"),
    ("binomial", "y ~ x", FRAME, {"success": ["low", "mid", "high"]}, "everybody is a success"),
    ("binomial", "flag ~ x", FRAME, {"cov_type": "HC3"}, "'HC3' is not known"),
]


@pytest.mark.parametrize(("model", "formula", "frame", "options", "message"), BAD_CALLS)
def test_bad_responses_and_options(model, formula, frame, options, message):
    with pytest.raises(DataError, match=message):
        getattr(catreg, model)(formula, frame, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ x", "no response"),
        ("y ~ y + x", "both sides"),
        ("cbind(k, events) ~ x", "as a sum"),
        (FRAME, "must be text"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(FormulaError, match=message):
        catreg.baseline_logit(formula, FRAME)


def test_a_misspelt_option_or_term():
    with pytest.raises(TypeError, match="Did you mean 'counts'"):
        catreg.baseline_logit("y ~ x", FRAME, count="k")
    with pytest.raises(FormulaError, match="Did you mean 'flag'"):
        catreg.proportional_odds("y ~ x + flag", FRAME, separate_slopes=["flags"])


@each_model
def test_bad_rows_to_predict(model):
    fit = fit_model(model, "g + bs(x, df=4) + k", FRAME)
    for frame, message in [
        (changed("g", "bb"), "'g' has 'bb', which the fit never saw. Did you mean 'b'"),
        (FRAME.drop(columns="k"), "no column 'k'"),
        (changed("k", "n/a", object), "'k' is text"),
        (changed("x", 99), r"bs\(x, df=4\).*outside"),
    ]:
        with pytest.raises((DataError, FormulaError), match=message):
            fit.predict(frame)


def test_limits_name_the_term(rng):
    size = 20_000
    frame = pd.DataFrame(rng.integers(2, size=(size, 30))).add_prefix("v")
    frame = frame.assign(
        y=frame["v0"] == 1,
        id=[f"p{i}" for i in range(size)],
        a=np.arange(size) % 200,
        z=rng.normal(size=size),
    )
    names = [f"v{i}" for i in range(30)]
    for formula, message in [
        ("y ~ id", "'id' has a level for each"),
        ("y ~ C(a):C(np.arange(len(a)) % 199)", r"coefficients.*for 'C\(a\):"),
        (f"y ~ {' * '.join(names)}", "'v0:v1:.*the limit is 10"),
        (f"y ~ {':'.join(names)}", "the limit is 10"),
        (f"y ~ ({' + '.join(names)}) ** 30", "limit of 5,000 terms"),
    ]:
        with pytest.raises(FormulaError, match=message):
            catreg.binomial(formula, frame)
    with pytest.raises(FormulaError, match="'z' has 20,000 levels"):
        catreg.proportional_odds("z ~ v1", frame)


def test_a_sum_of_a_thousand_terms_is_within_the_limits(rng):
    frame = pd.DataFrame(rng.normal(size=(3000, 1000))).add_prefix("v")
    fit = catreg.loglinear(f"n ~ {' + '.join(frame)}", frame.assign(n=rng.poisson(9, 3000)))
    assert fit.df_resid == 1999
