# The R peers. Each takes a data frame and a model (name, response, terms, options), and gives
# estimates in catreg's order. Those that take `fit` are timed without the fitting.

answer <- function(values, errors = NULL) list(values = unname(values), errors = unname(errors))
wald <- function(fit, covariance = vcov(fit)) answer(coef(fit), sqrt(diag(covariance)))
formula_of <- function(model, left = model$response) as.formula(paste(left, "~", model$terms))

# Calls a fitter with the counts as weights. The frame is left where a refit will look for it.
fit_with <- function(fitter, formula, frame, model, ...) {
  environment(formula) <- environment()
  call <- as.call(list(substitute(fitter), formula, data = quote(frame), ...))
  if (!is.null(model$options$counts)) call$weights <- as.name(model$options$counts)
  eval(call)
}

fit_glm <- function(frame, model, ...) {
  left <- model$response
  if (grepl("+", left, fixed = TRUE)) left <- sprintf("cbind(%s)", sub(" +", ",", left, fixed = TRUE))
  if (!is.null(model$options$success)) left <- sprintf("%s == '%s'", left, model$options$success)
  family <- if (model$name == "loglinear") quote(poisson) else quote(binomial)
  fit_with(glm, formula_of(model, left), frame, model, family = family, ...)
}

fit_clm <- function(frame, model) {
  link <- if (is.null(model$options$link)) "logit" else model$options$link
  fit_with(clm, formula_of(model), frame, model, link = link)
}

r_glm <- function(frame, model) wald(fit_glm(frame, model))
r_clm <- function(frame, model) wald(fit_clm(frame, model))
r_brglm2 <- function(frame, model) wald(fit_glm(frame, model, method = "brglmFit"))

r_glm_by_stage <- function(frame, model) {
  stages <- lapply(head(levels(frame[[model$response]]), -1), function(level) {
    model$options$success <- level
    r_glm(frame[frame[[model$response]] >= level, ], model)
  })
  do.call(Map, c(c, stages))
}

r_glm_surrogate <- function(frame, model) {
  strata <- gsub("+", "*", model$terms, fixed = TRUE)
  formula <- sprintf("%s ~ %s + %s / (%s)", model$options$counts, strata, model$response, model$terms)
  all <- coef(summary(glm(as.formula(formula), poisson, frame)))
  function() {
    levels <- paste0(model$response, levels(frame[[model$response]])[-1])
    rows <- unlist(lapply(levels, grep, rownames(all)))
    answer(all[rows, 1], all[rows, 2])
  }
}

r_multinom <- function(frame, model) {
  fit <- fit_with(multinom, formula_of(model), frame, model, Hess = TRUE, trace = FALSE)
  answer(c(t(coef(fit))), sqrt(diag(vcov(fit))))
}

r_vglm <- function(frame, model) {
  wald(fit_with(vglm, formula_of(model), frame, model, family = quote(acat(parallel = TRUE))))
}

r_lrm <- function(frame, model) {
  x <- model.matrix(formula_of(model, ""), frame)[, -1]
  fit <- lrm.fit(x, as.integer(frame[[model$response]]), compstats = FALSE)
  # Its intercepts are for P(Y >= j), the thresholds with their signs changed.
  signs <- rep(c(-1, 1), c(fit$non.slopes, ncol(x)))
  answer(signs * coef(fit), sqrt(Matrix::diag(infoMxop(fit$info.matrix, invert = TRUE))))
}

r_loglin <- function(frame, model) {
  factors <- setdiff(names(frame), model$response)
  table <- array(0, sapply(frame[factors], nlevels))
  cells <- sapply(frame[factors], as.integer)
  table[cells] <- frame[[model$response]]
  margins <- combn(length(factors), 2, simplify = FALSE)
  fit <- loglin(table, margins, fit = TRUE, print = FALSE, iter = 100)
  # It gives no coefficients. They follow from the cells with at most two factors off baseline.
  function() {
    near <- rowSums(cells > 1) <= 2
    answer(solve(model.matrix(formula_of(model, ""), frame[near, ]), log(fit$fit[cells[near, ]])))
  }
}

r_sandwich <- function(frame, model) {
  fit <- fit_glm(frame, model)
  cluster <- model$options$cluster
  wald(fit, if (is.null(cluster)) sandwich(fit) else vcovCL(fit, frame[[cluster]]))
}

r_survey <- function(frame, model) {
  columns <- lapply(model$options$survey, reformulate)
  design <- svydesign(columns$cluster, strata = columns$strata, weights = columns$weights, data = frame)
  wald(svyglm(formula_of(model), design, family = quasibinomial))
}

r_drop1 <- function(fit) answer(sqrt(drop1(fit, test = "LRT")$LRT[-1]))
r_nominal_test <- function(fit) answer(sqrt(nominal_test(fit)$LRT[-1]))
r_confint <- function(fit) answer(c(suppressMessages(confint(fit))))

r_marginaleffects <- function(fit) {
  effects <- avg_slopes(fit)
  answer(effects$estimate, effects$std.error)
}
