"""The Python peers, each at its fastest setting, from a pandas frame to standard errors."""

import functools
import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import patsy
from threadpoolctl import ThreadpoolController

from benchmarks.calls import Answer, Model

_thread_pools = functools.cache(ThreadpoolController)  # making one takes milliseconds


def _predictors(frame: pd.DataFrame, model: Model) -> pd.DataFrame:
    columns = frame[model.terms.split(" + ")]
    text = columns.select_dtypes(exclude=["number", "category"])
    return columns.astype(dict.fromkeys(text, "category"))


def _dense(frame: pd.DataFrame, model: Model) -> np.ndarray:
    """The design without its intercept. pandas builds it much faster than patsy does."""
    if not model.additive:
        return np.asarray(patsy.dmatrix(model.terms, frame))[:, 1:]
    parts = [
        pd.get_dummies(column, drop_first=True) if column.dtype == "category" else column
        for _, column in _predictors(frame, model).items()
    ]
    return pd.concat(parts, axis=1).to_numpy(float)


def _with_intercept(design: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(design)), design])


def _family(model: Model) -> str:
    return "poisson" if model.name == "loglinear" else "binomial"


def glum(frame: pd.DataFrame, model: Model) -> Answer:
    from glum import GeneralizedLinearRegressor

    regressor = GeneralizedLinearRegressor(
        family=_family(model),
        link=model.options.get("link", "auto"),
        formula=None if model.additive else model.terms,
        alpha=0,
        drop_first=True,
        robust=False,
    )
    x = _predictors(frame, model) if model.additive else frame
    y = frame[model.response].to_numpy(float)
    with _thread_pools().limit(limits=1, user_api="blas"):
        regressor.fit(x, y)
        errors = regressor.std_errors(x, y, dispersion=1.0, expected_information=True)
    # glum multiplies its covariance by n / (n - p).
    errors = errors * np.sqrt(1 - len(errors) / len(y))
    return Answer(np.r_[regressor.intercept_, regressor.coef_], errors)


def glum_by_stage(frame: pd.DataFrame, model: Model) -> Answer:
    """The continuation ratio, as one binomial regression for each stage."""
    codes = frame[model.response].cat.codes
    stages = [
        glum(frame.assign(stop=codes == stage)[codes >= stage], replace(model, response="stop"))
        for stage in range(codes.max())
    ]
    return Answer(*np.hstack(stages))


def scikit_learn(frame: pd.DataFrame, model: Model) -> Answer:
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    if _family(model) == "poisson":
        regressor = PoissonRegressor(alpha=0, solver="newton-cholesky")
    else:
        regressor = LogisticRegression(C=np.inf, solver="newton-cholesky")
    regressor.fit(_dense(frame, model), frame[model.response])
    return Answer(np.r_[regressor.intercept_, regressor.coef_.ravel()])


def glm(frame: pd.DataFrame, model: Model) -> Answer:
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    links = {"logit": families.links.Logit, "probit": families.links.Probit}
    binomial = families.Binomial(links[model.options.get("link", "logit")]())
    family = families.Poisson() if _family(model) == "poisson" else binomial
    y = frame[model.response.split(" + ")].to_numpy(float).squeeze()
    x = _with_intercept(_dense(frame, model))
    stock = GLM(y, x, family, hasconst=True)
    result = stock.fit(method="newton", max_start_irls=0, cov_type="eim")
    return Answer(result.params, result.bse)


def mnlogit(frame: pd.DataFrame, model: Model) -> Answer:
    from statsmodels.discrete.discrete_model import MNLogit

    y, x = frame[model.response].cat.codes.to_numpy(), _with_intercept(_dense(frame, model))
    result = MNLogit(y, x, check_rank=False, hasconst=True).fit(disp=False)
    return Answer(result.params.T.ravel(), result.bse.T.ravel())


def ordered_model(frame: pd.DataFrame, model: Model) -> Answer:
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    y, x = frame[model.response].cat.codes.to_numpy(), _dense(frame, model)
    stock = OrderedModel(y, x, distr="logit")
    result = stock.fit(method="bfgs", maxiter=1000, disp=False)
    # Its thresholds come last, as log increments, so their standard errors are not comparable.
    thresholds = stock.transform_threshold_params(result.params)[1:-1]
    return Answer(np.r_[thresholds, result.params[: x.shape[1]]])


def rustystats_multinomial(frame: pd.DataFrame, model: Model) -> Answer:
    import polars as pl
    import rustystats

    terms = {
        name: {"type": "categorical" if column.dtype == "category" else "linear"}
        for name, column in _predictors(frame, model).items()
    }
    levels = list(frame[model.response].cat.categories)
    stock = rustystats.multinomial_dict(
        model.response, pl.from_pandas(frame), terms=terms, classes=levels, reference=levels[0]
    )
    # On large data its default tolerance is below rounding error, and it goes on iterating.
    table = stock.fit(tol=1e-3).coef_table()
    return Answer(table["estimate"].to_numpy(), table["std_error"].to_numpy())


def rustystats_two_way(frame: pd.DataFrame, model: Model) -> Answer:
    """The loglinear model with every two-way term."""
    import polars as pl
    import rustystats

    terms = {name: {"type": "categorical"} for name in frame if name != model.response}
    pairs = [dict(pair) for pair in itertools.combinations(terms.items(), 2)]
    result = rustystats.glm_dict(
        model.response, terms, pl.from_pandas(frame), interactions=pairs, family="poisson"
    ).fit()
    # Within an interaction its last factor varies fastest; in patsy's, the first does.
    names = [re.findall(r"(\w+)\[T\.(\w+)\]", name) for name in result.feature_names]
    keys = [(len(n), [factor for factor, _ in n], [level for _, level in n[::-1]]) for n in names]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return Answer(result.params[order], result.bse()[order])


def compile_firthmodels(frame: pd.DataFrame, model: Model) -> tuple[pd.DataFrame, Model]:
    """Let numba compile, which takes seconds, before the clock starts."""
    firthmodels((frame.head(1000), model))
    return frame, model


def firthmodels(given: tuple[pd.DataFrame, Model]) -> Answer:
    from firthmodels import FirthLogisticRegression

    frame, model = given
    result = FirthLogisticRegression().fit(_dense(frame, model), frame[model.response])
    return Answer(np.r_[result.intercept_, result.coef_], np.roll(result.bse_, 1))
