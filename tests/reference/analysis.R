# Makes analysis.json and the simulated data/trial.csv. From this folder: Rscript analysis.R
# It also needs car and nnet.
suppressMessages(for (p in c("MASS", "ordinal", "VGAM", "emmeans", "marginaleffects", "survey",
                             "sandwich", "brglm2", "numDeriv", "jsonlite"))
  library(p, character.only = TRUE))

# Data ---------------------------------------------------------------------------------------------
set.seed(4)
n <- 640
d <- data.frame(a = sample(c("p", "q", "r"), n, TRUE), b = sample(c("no", "yes"), n, TRUE),
                x = sample(c(0.5, 1, 2, 3, 4), n, TRUE), z = round(rnorm(n), 3),
                stratum = rep(1:4, each = n / 4), psu = sample(10, n, TRUE),
                w = sample(c(5, 10, 30), n, TRUE), expo = round(runif(n, 0.5, 2), 2))
d$site <- 10 * d$stratum + d$psu
d$fpc <- 10 + 10 * d$stratum
d$population <- 500 * d$stratum
d$off <- 0.1 * d$x^2 * (d$b == "yes")
d$inside <- d$x > 0.5 & d$psu != 3
latent <- with(d, 0.5 * (a == "q") - 0.4 * (a == "r") + 0.3 * x + 0.25 * x * (a == "r") + off +
                 0.4 * z + rnorm(60, sd = 0.4)[site])
d$y <- cut(latent + rlogis(n), c(-Inf, 0, 1.2, 2.4, Inf), c("A", "B", "C", "D"))
d$count <- rnbinom(n, mu = d$expo * exp(0.4 * latent), size = 6)
d$gappy <- ifelse(runif(n) < 0.1, NA, round(0.15 * latent + rnorm(n), 3))
write.csv(d, "data/trial.csv", row.names = FALSE, quote = FALSE, na = "")

# Contrasts named as patsy names them, so that the coefficients have catreg's labels.
contr.patsy <- function(n, ...) `colnames<-`(contr.treatment(n), sprintf("[T.%s]", n[-1]))
options(contrasts = c("contr.patsy", "contr.poly"))
d <- transform(d, a = factor(a), b = factor(b), y = ordered(y), event = y %in% c("C", "D"), one = 1)
tight <- glm.control(1e-14, 200)
plain <- function(names) sub("(Intercept)", "Intercept", names, fixed = TRUE)
named <- function(values, names = base::names(values)) as.list(setNames(c(values), plain(names)))
errors <- function(v) named(sqrt(diag(v)), colnames(v))
rhs <- function(terms) paste(c("1", terms), collapse = " + ")
model <- function(...) as.formula(paste(...), parent.frame())
cuts <- c("A|B", "B|C", "C|D")

# The models: a package's fit under catreg's labels, and the means as a closed form ----------------
by_glm <- function(left, family) function(terms, separate, mass) {
  fit <- suppressWarnings(glm(model(left, rhs(terms)), family, d, mass, control = tight))
  list(theta = unlist(named(coef(fit))), v = vcov(fit), llf = c(logLik(fit)))
}
by_vglm <- function(left, equations, family) function(terms, separate, mass) {
  free <- model("FALSE ~", rhs(intersect(separate, terms)))
  if (!length(terms)) free <- FALSE
  fit <- suppressWarnings(vglm(model(left, rhs(terms)), family(free), d, mass, epsilon = 1e-13))
  labels <- plain(names(coef(fit)))
  for (j in 1:3) labels <- sub(paste0("^(.*):", j, "$"), paste0(equations[j], ":\\1"), labels)
  list(theta = setNames(coef(fit), labels), v = vcov(fit), llf = c(logLik(fit)))
}
by_clm <- function(link, scale = NULL) function(terms, separate, mass) {
  free <- intersect(separate, terms)
  arguments <- list(model("y ~ offset(off) +", rhs(setdiff(terms, free))), data = d, weights = mass,
                    link = link, control = clm.control(gradTol = 1e-10, relTol = 1e-10))
  arguments$scale <- scale
  if (length(free)) arguments$nominal <- model("~", rhs(free))
  fit <- do.call(clm, arguments)
  thresholds <- plain(sub("^(.\\|.)\\.", "\\1:", sub("^(.\\|.)$", "\\1:Intercept", names(fit$alpha))))
  labels <- c(thresholds, names(fit$beta), sprintf("scale:%s", names(fit$zeta)))
  sign <- ifelse(labels %in% thresholds & !grepl("Intercept", labels), -1, 1) # clm adds nominal terms
  list(theta = setNames(sign * coef(fit), labels), v = vcov(fit) * outer(sign, sign), llf = fit$logLik)
}
softmax <- function(eta) exp(eta) / rowSums(exp(eta))
two <- function(cdf) function(eta, ...) cbind(cdf(eta), 1 - cdf(eta))
staged <- function(eta, ...) {
  h <- plogis(eta)
  cbind(h, 1) * cbind(1, 1 - h[, 1], (1 - h[, 1]) * (1 - h[, 2]), (1 - h[, 1]) * (1 - h[, 2]) * (1 - h[, 3]))
}
cumulative_means <- function(cdf) function(eta, theta, X) {
  scale <- if ("scale:b[T.yes]" %in% names(theta)) exp(theta[["scale:b[T.yes]"]] * X[, "b[T.yes]"]) else 1
  below <- cdf((2 * rep(theta[paste0(cuts, ":Intercept")], each = nrow(X)) - eta) / scale)
  cbind(below, 1) - cbind(0, below)
}
people <- outer(d$y, levels(d$y), "==") * 1
events <- cbind(d$event, !d$event) * 1
TERMS <- c("a", "b", "x", "a:x")
spec <- function(fit, means, equations = "", Y = people, separate = NULL, offset = function(f) f$off)
  list(fit = fit, means = means, equations = equations, Y = Y, separate = separate, offset = offset)
models <- list(
  loglinear = spec(by_glm("count ~ offset(off + log(expo)) +", poisson), function(eta, ...) exp(eta),
                   Y = cbind(d$count), offset = function(f) f$off + log(f$expo)),
  logit = spec(by_glm("event ~ offset(off) +", binomial), two(plogis), Y = events),
  probit = spec(by_glm("event ~ offset(off) +", binomial("probit")), two(pnorm), Y = events),
  baseline = spec(by_vglm("y ~", c("B", "C", "D"), function(free) multinomial(refLevel = 1)),
                  function(eta, ...) softmax(cbind(0, eta)), c("B", "C", "D"), offset = function(f) 0),
  continuation = spec(by_vglm("y ~ offset(off) +", c("A", "B", "C"), function(free) sratio(parallel = free)),
                      staged, c("A", "B", "C"), separate = "b"),
  adjacent = spec(by_vglm("y ~ offset(off) +", cuts, function(free) acat(parallel = free)),
                  function(eta, ...) softmax(cbind(0, eta %*% upper.tri(diag(3), TRUE))), cuts, separate = "b"),
  proportional = spec(by_clm("logit"), cumulative_means(plogis), cuts),
  partial = spec(by_clm("probit"), cumulative_means(pnorm), cuts, separate = "b"),
  scaled = spec(by_clm("logit", ~b), cumulative_means(plogis), cuts)
)

# The means of a frame's rows, as a function of the coefficients.
means_of <- function(m, frame) {
  X <- model.matrix(model("~", rhs(TERMS)), frame)
  colnames(X) <- plain(colnames(X))
  labels <- outer(colnames(X), m$equations, function(column, equation) paste0(equation, ":", column))
  function(theta) {
    slopes <- ifelse(labels %in% names(theta), theta[labels], theta[colnames(X)])
    m$means(X %*% matrix(slopes, ncol(X)) + m$offset(frame), theta, X)
  }
}
set_to <- function(frame, column, value) { frame[[column]][] <- value; frame }
delta <- function(f, theta, v) {
  J <- jacobian(f, theta)
  list(estimate = c(f(theta)), std_error = sqrt(rowSums((J %*% v) * J)))
}
wald <- function(theta, v, at) c(sum(at), theta[at] %*% solve(v[at, at], theta[at]))
clustered <- svydesign(~psu, strata = ~stratum, weights = ~w, fpc = ~fpc, nest = TRUE, data = d)

analyse <- function(m, name) {
  refit <- function(terms, separate = m$separate, w = d$one) m$fit(terms, separate, w)
  fit <- refit(TERMS)
  theta <- fit$theta
  means <- means_of(m, d)
  is_count <- ncol(m$Y) == 1
  each <- function(t) rowSums(m$Y * log(means(t))) - is_count * means(t)[, 1]
  # vglm's information averages over those at risk; catreg's, as glm's, conditions on them.
  bread <- function(f, w) if (name == "continuation")
    solve(-hessian(function(t) sum(w * each(t)), f$theta, method.args = list(d = 0.01, eps = 0.01, zero.tol = 0.1))) else f$v
  v <- bread(fit, 1)
  se <- function(v) named(sqrt(diag(v)), names(theta))
  lr <- function(small, large) c(length(large$theta) - length(small$theta), 2 * (large$llf - small$llf))
  interaction <- grepl("]:x$", names(theta))

  scores <- jacobian(each, theta)
  hc0 <- v %*% crossprod(scores) %*% v
  cluster <- v %*% crossprod(rowsum(scores, d$site)) %*% v * 40 / 39
  weighted <- refit(TERMS, w = d$w)
  pulls <- d$w * jacobian(each, weighted$theta) %*% bread(weighted, d$w)
  survey <- svyrecvar(pulls, clustered$cluster, clustered$strata, clustered$fpc)

  limits <- function(label) {
    j <- match(label, names(theta))
    root <- t(chol(v[-j, -j] - tcrossprod(v[-j, j]) / v[j, j]))
    fall <- function(step) nlminb(numeric(length(theta) - 1), function(u) {
      sum(each(theta)) - sum(each(theta + v[, j] / v[j, j] * step + append(root %*% u, 0, j - 1)))
    })$objective - qchisq(0.95, 1) / 2
    theta[[j]] + sapply(c(-1, 1), function(s) uniroot(fall, s * c(1.6, 2.4) * sqrt(v[j, j]), tol = 1e-9)$root)
  }

  shown <- if (ncol(m$Y) <= 2) 1 else 1:4
  rows <- function(frame) { f <- means_of(m, frame); function(t) f(t)[, shown, drop = FALSE] }
  average <- function(frame, w = d$one) { f <- rows(frame); function(t) colSums(w * f(t)) / sum(w) }
  first <- rows(d[1:3, ])
  at_q <- average(set_to(d, "a", "q"))
  at_p <- average(set_to(d, "a", "p"))
  moved <- lapply(c(-2, -1, 1, 2) / 100, function(h) average(set_to(d, "x", d$x + h)))
  slope <- function(t) (moved[[1]](t) - 8 * moved[[2]](t) + 8 * moved[[3]](t) - moved[[4]](t)) / 0.12
  by_b <- lapply(levels(d$b), function(b) average(set_to(d, "x", 2), d$b == b))

  # Strata are the rows for counts, and otherwise the combinations of a, b and x, sorted.
  stratum <- if (is_count) seq_len(n) else as.integer(interaction(d$x, d$b, d$a))
  fitted <- function(t) c(rowsum(means(t), stratum))
  observed <- c(rowsum(m$Y, stratum))
  mu <- fitted(theta)
  G <- jacobian(fitted, theta) / sqrt(mu)
  cell_leverage <- rowSums(G %*% solve(crossprod(G)) * G)
  owner <- rep(seq_len(max(stratum)), ncol(m$Y))
  share <- if (is_count) 0 else mu / tabulate(stratum)[owner]
  pearson <- (observed - mu) / sqrt(mu)
  cook <- function(s) { # one scoring step towards the fit without the stratum
    move <- solve(crossprod(G[owner != s, ]), crossprod(G[owner == s, , drop = FALSE], pearson[owner == s]))
    sum((G %*% move)^2) / length(theta)
  }
  dispersion <- sum(pearson^2) / (length(mu) - (!is_count) * max(stratum) - length(theta))

  shared <- if (name %in% c("continuation", "adjacent", "proportional", "partial")) c("a", "x")
  main <- refit(c("a", "b", "x"))
  list(
    params = as.list(theta), llf = fit$llf, dispersion = dispersion,
    bse = list(nonrobust = se(v), HC0 = se(hc0), cluster = se(cluster), survey = se(survey)),
    survey_params = as.list(weighted$theta),
    anova = list(a = lr(refit(c("b", "x")), main), b = lr(refit(c("a", "x", "a:x")), fit),
                 x = lr(refit(c("a", "b")), main), `a:x` = lr(main, fit)),
    wald = list(HC0 = wald(theta, hc0, interaction), cluster = wald(theta, cluster, interaction),
                survey = wald(weighted$theta, survey, interaction)),
    parallel = sapply(shared, function(term) lr(main, refit(c("a", "b", "x"), c(m$separate, term))), simplify = FALSE),
    profile = sapply(names(theta)[c(1, length(theta))], limits, simplify = FALSE),
    first_rows = delta(function(t) c(t(first(t))), theta, v),
    cumulative = if (!ncol(m$Y) <= 2) delta(function(t) c(apply(first(t), 1, cumsum)[1:3, ]), theta, v),
    x_at_2_by_b = delta(function(t) c(by_b[[1]](t), by_b[[2]](t)), theta, v),
    survey_average = delta(average(d, d$w), weighted$theta, survey),
    difference = delta(function(t) at_q(t) - at_p(t), theta, v),
    ratio = delta(function(t) at_q(t) / at_p(t), theta, v),
    slope = delta(slope, theta, v),
    leverage = rowsum(cell_leverage, owner)[1:6], cooks_distance = sapply(1:6, cook),
    standardised = (pearson / sqrt(1 - share - cell_leverage))[1:6]
  )
}
out <- list(models = Map(analyse, models, names(models)))

# Packages' own answers ----------------------------------------------------------------------------
tests <- function(table, df, statistic) Map(c, setNames(table[[df]], rownames(table)), table[[statistic]], table[[ncol(table)]])
tidy <- function(table) as.list(as.data.frame(table)[c("estimate", "std.error")])
coefficients_of <- function(fit, v = vcov(fit)) list(params = named(coef(fit)), bse = errors(v))
logit <- glm(event ~ a * x + b + z, binomial, d, control = tight)
counts <- glm(count ~ a * x + b + offset(log(expo)), poisson, d, control = tight)
quasi <- update(counts, family = quasipoisson)
ordinal <- clm(y ~ a * x + b + z, data = d, gradTol = 1e-10)

out$car <- list(
  logit = tests(car::Anova(logit), "Df", "LR Chisq"),
  quasi = tests(car::Anova(quasi, test.statistic = "F")[1:4, ], "Df", "F value"),
  baseline = tests(car::Anova(nnet::multinom(y ~ a * x + b + z, d, trace = FALSE, reltol = 1e-14, maxit = 500),
                              reltol = 1e-14), "Df", "LR Chisq"),
  proportional = tests(car::Anova(polr(y ~ a * x + b + z, d, control = list(reltol = 1e-14))), "Df", "LR Chisq")
)
out$quasi_anova <- unlist(anova(update(quasi, . ~ . - a:x), quasi, test = "F")[2, c("Df", "F", "Pr(>F)")], use.names = FALSE)
out$scale_test <- tests(scale_test(ordinal)[c("b", "z"), ], "Df", "LRT")

complete <- d[!is.na(d$gappy), ]
scope <- ~ (a + b + x + z + gappy)^2
stepped <- function(fit, k) {
  chosen <- stepAIC(fit, list(upper = scope), trace = 0, k = k)
  list(change = chosen$anova$Step, criterion = chosen$anova$AIC)
}
start <- glm(event ~ a + b, binomial, complete, control = tight)
out$step <- list(aic = stepped(start, 2), bic = stepped(start, log(nrow(complete))),
                 proportional = stepped(polr(y ~ a + b, complete, control = list(reltol = 1e-14)), 2))
added <- add1(start, scope, test = "LRT")[-1, ]
out$add1 <- list(tests = tests(added, "Df", "LRT"), aic = named(added$AIC, rownames(added)))

limits_of <- function(table) setNames(split(table, row(table)), plain(rownames(table)))
out$confint <- suppressMessages(list(
  quasi = limits_of(confint(profile(quasi, del = 0.1, maxsteps = 60))),
  proportional = limits_of(confint(profile(ordinal, nsteps = 60, max.steps = 200), level = 0.9))
))

out$sandwich <- list(
  counts = list(HC0 = errors(sandwich(counts)), cluster = errors(vcovCL(counts, d$site, type = "HC0"))),
  proportional = lapply(list(HC0 = sandwich(ordinal), cluster = vcovCL(ordinal, d$site, type = "HC0")),
                        function(v) named(sqrt(diag(v)), sub("^(.\\|.)$", "\\1:Intercept", names(coef(ordinal)))))
)

elements <- svydesign(~1, strata = ~stratum, weights = ~w, fpc = ~population, data = d)
designs <- list(
  clusters = clustered, elements = elements, weights = svydesign(~1, weights = ~w, data = d),
  unstratified = svydesign(~site, weights = ~w, data = d),
  clusters_subset = subset(clustered, inside), elements_subset = subset(elements, inside)
)
out$survey <- lapply(designs, function(design) lapply(list(
  logit = svyglm(event ~ a + x + gappy, design, family = quasibinomial, control = tight),
  counts = svyglm(count ~ a + x + gappy + offset(log(expo)), design, family = quasipoisson, control = tight),
  factors = svyglm(event ~ a + b, design, family = quasibinomial, control = tight)
), function(fit) {
  test <- regTermTest(fit, ~a)
  c(coefficients_of(fit), list(df = fit$df.residual, a = c(test$df, test$Ftest, test$p), conf_int = limits_of(confint(fit))))
}))

grid <- list(x = c(1, 3), b = "yes", z = 0.5)
out$emmeans <- list(
  logit = summary(emmeans(logit, ~ x + a, at = grid), type = "response")[c(3, 4, 6, 7)],
  counts = summary(emmeans(counts, ~ x + a, at = grid, offset = log(2)), type = "response")[c(3, 4, 6, 7)],
  cumulative = summary(emmeans(ordinal, ~ cut + x + a, at = grid, mode = "linear.predictor"), type = "response")[c(4, 5, 7, 8)]
)
out$emmeans <- lapply(out$emmeans, function(table) unname(as.matrix(table)))
pairs_of <- function(fit, df = Inf)
  unname(as.matrix(summary(contrast(emmeans(fit, ~a, df = df), "revpairwise"), adjust = "holm")[c(2, 3, 6)]))
out$pairwise <- list(logit = pairs_of(update(logit, . ~ a + x)),
                     quasi = pairs_of(update(quasi, . ~ a + x + offset(log(expo))), n - 4))

options(contrasts = c("contr.treatment", "contr.poly"), marginaleffects_numDeriv = list(method = "Richardson"))
curved <- glm(event ~ a * splines::bs(z, df = 4, Boundary.knots = c(-5, 5)) + b + log(x), binomial, d, control = tight)
out$marginaleffects <- list(
  z = tidy(avg_slopes(curved, variables = "z")), x_by_b = tidy(avg_slopes(curved, variables = "x", by = "b")),
  a = tidy(avg_comparisons(curved, variables = "a")),
  a_ratio = tidy(avg_comparisons(curved, variables = "a", comparison = "ratioavg")),
  by_a = tidy(avg_predictions(curved, by = "a", type = "response"))
)
options(contrasts = c("contr.patsy", "contr.poly"))

table <- aggregate(cbind(s = event, f = !event) ~ x + b + a, d, sum)
checks <- function(fit) lapply(list(
  pearson = residuals(fit, "pearson"), deviance = residuals(fit, "deviance"),
  standardised = rstandard(fit, type = "pearson"), leverage = hatvalues(fit), cooks_distance = cooks.distance(fit)
), function(values) unname(values[1:12]))
out$diagnostics <- list(logit = checks(logit), counts = checks(counts), quasi = checks(quasi),
                        grouped = checks(glm(cbind(s, f) ~ a + x, binomial("cloglog"), table, control = tight)))

# Hosmer and Lemeshow's statistic, and Fagerland and Hosmer's for more levels, from their definitions.
hosmer <- function(Y, P, score, df) {
  group <- cut(score, quantile(score, 0:10 / 10), include.lowest = TRUE)
  statistic <- sum((rowsum(Y, group) - rowsum(P, group))^2 / rowsum(P, group))
  c(df, statistic, pchisq(statistic, df, lower.tail = FALSE))
}
P <- predict(ordinal, d[c("a", "b", "x", "z")])$fit
Q <- fitted(suppressWarnings(vglm(y ~ a * x + b + z, multinomial(refLevel = 1), d, epsilon = 1e-13)))
out$hosmer_lemeshow <- list(logit = hosmer(events, cbind(fitted(logit), 1 - fitted(logit)), fitted(logit), 8),
                            proportional = hosmer(people, P, P %*% 1:4, 26), baseline = hosmer(people, Q, 1 - Q[, 1], 24))

# Bias reduction, on few enough people for it to matter.
few <- d[1:60, ]
reduced <- function(formula, family, data = few)
  coefficients_of(glm(formula, family, data, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 2000))
stages <- do.call(rbind, lapply(1:3, function(j)
  transform(few[as.integer(few$y) >= j, ], stage = LETTERS[j], stop = as.integer(y) == j)))
adjacent <- bracl(y ~ b + x, few, parallel = TRUE, type = "AS_mean", epsilon = 1e-12, maxit = 2000)
out$firth <- list(
  links = sapply(c("logit", "probit", "cloglog", "cauchit"), function(link) reduced(event ~ b + x, binomial(link)), simplify = FALSE),
  counts = reduced(count ~ b + x + offset(log(expo)), poisson),
  continuation = lapply(reduced(stop ~ 0 + stage + b + x, binomial, stages), unname),
  adjacent = list(params = -unname(coef(adjacent)), bse = unname(sqrt(diag(vcov(adjacent))))) # bracl has log(p_j / p_j+1)
)
out$firth$links$loglog <- reduced(!event ~ b + x, binomial("cloglog")) # its mirror image
out$firth$links$loglog$params <- lapply(out$firth$links$loglog$params, `-`)

# The endometrial data, where NV separates: profiles of the likelihood, plain and penalised.
e <- read.csv("../../datasets/endometrial.csv")
X <- cbind(Intercept = 1, NV = e$NV, PI = e$PI / 10, EH = e$EH)
height <- function(beta, penalised) {
  eta <- c(X %*% beta)
  sum(plogis(eta * (2 * e$HG - 1), log.p = TRUE)) +
    if (penalised) determinant(crossprod(X * sqrt(dlogis(eta))))$modulus / 2 else 0
}
best <- function(f, start) optim(start, f, method = "BFGS", control = list(fnscale = -1, reltol = 1e-15, maxit = 2000, ndeps = rep(1e-5, length(start))))
firth <- best(function(beta) height(beta, TRUE), numeric(4))
held <- function(j, at) best(function(rest) height(append(rest, at, j - 1), TRUE), firth$par[-j])$value
limit <- function(fall, range) uniroot(function(at) fall(at) - qchisq(0.95, 1), range, tol = 1e-10)$root
sides <- function(j, reach) sapply(reach, function(r) limit(function(at) 2 * (firth$value - held(j, at)), firth$par[j] + c(0, r)))
deviance_with <- function(formula, offset)
  suppressWarnings(deviance(glm(formula, binomial, cbind(e, offset), offset = offset, control = tight)))
top <- deviance_with(HG ~ NV + PI + EH, 0 * e$NV)
out$endometrial <- list(
  NV_low = limit(function(at) deviance_with(HG ~ PI + EH, at * e$NV) - top, c(0, 5)),
  EH = sapply(c(-6, 0), function(end) limit(function(at) deviance_with(HG ~ NV + PI, at * e$EH) - top, c(-2.9, end))),
  NV_test = deviance_with(HG ~ PI + EH, 0 * e$NV) - top,
  firth = list(NV = sides(2, c(-4, 7)), EH = sides(4, c(-3, 3)), NV_test = 2 * (firth$value - held(2, 0)))
)

independence <- glm(Freq ~ Infl * Type * Cont + Sat, poisson, housing, control = tight)
surrogate <- update(independence, . ~ . + Sat:(Infl + Type + Cont))
crossed <- function(table) setNames(tests(table[grep("Sat", rownames(table)), ], "Df", "LRT"), c("Sat:Infl", "Sat:Type", "Sat:Cont"))
satisfaction <- clm(Sat ~ Infl + Type + Cont, data = housing, weights = Freq, gradTol = 1e-10)
out$housing <- list(
  add1 = crossed(add1(independence, ~ . + Sat:(Infl + Type + Cont), test = "LRT")),
  drop1 = crossed(drop1(surrogate, test = "LRT")),
  aic = c(AIC(nnet::multinom(Sat ~ Infl + Type + Cont, housing, Freq, trace = FALSE, reltol = 1e-14)), AIC(satisfaction)),
  nominal_test = tests(nominal_test(satisfaction)[-1, ], "Df", "LRT"),
  probabilities = unname(predict(satisfaction, housing[1:9, ], se.fit = TRUE, interval = TRUE))
)

out$versions <- c(R = as.character(getRversion()), sapply(
  c("MASS", "ordinal", "VGAM", "car", "nnet", "emmeans", "marginaleffects", "survey", "sandwich", "brglm2"),
  function(p) as.character(packageVersion(p)), simplify = FALSE))
writeLines(toJSON(out, auto_unbox = TRUE, digits = I(11), pretty = 1, null = "null"), "analysis.json")
