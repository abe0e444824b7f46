# Writes simulated.csv and figures.json. From this folder, run: Rscript make.R
library(tree)

set.seed(1)
n <- 900
letter <- function(count, prefix) sprintf("%s%02d", prefix, sample(count, n, replace = TRUE))
simulated <- data.frame(
  u = round(rnorm(n), 3), v = sample(20, n, replace = TRUE),
  a = letter(7, "a"), b = letter(15, "b"), c = letter(24, "c"), d = letter(31, "d")
)
effect <- function(f) matrix(rnorm(31 * 4), 31)[as.integer(factor(f)), ]
score <- with(simulated, outer(u, c(-1, 0, 1, 0)) + outer(v > 12, c(0, 1, 0, -1)) +
  effect(a) + effect(b) + effect(c) + effect(d) - log(rexp(n * 4)))
simulated$four <- c("w", "x", "y", "z")[max.col(score)]
simulated$two <- ifelse(score[, 1] > score[, 3], "yes", "no")
write.csv(simulated, "simulated.csv", row.names = FALSE, quote = FALSE)

case <- function(data, formula, counts = NULL, ordered = character(), min_gain = 0.01, cv = TRUE) {
  folder <- Find(function(f) file.exists(file.path(f, data)), c(".", "../reference/data", "../../datasets"))
  frame <- read.csv(file.path(folder, data), stringsAsFactors = TRUE, na.strings = c("", "NA"))
  frame$fold <- (seq_len(nrow(frame)) - 1) %% 5
  # tree() 1.0-45 splits an ordered factor as an unordered one, so it gets the ranks instead.
  frame[ordered] <- lapply(frame[ordered], as.integer)
  # tree() takes a weighted row as one case when it sizes a leaf, so it gets a row per person.
  if (!is.null(counts)) frame <- frame[rep(seq_len(nrow(frame)), frame[[counts]]), ]
  frame <- na.omit(frame[c(all.vars(as.formula(formula)), "fold")])
  fit <- tree(as.formula(formula), frame, mindev = min_gain, model = TRUE)
  path <- function(method) {
    steps <- prune.tree(fit, method = method)
    held_out <- if (cv) do.call(cv.tree, list(fit, frame$fold, method = method))$dev
    list(n_leaves = steps$size, cost = steps$dev, penalty = steps$k[-1], held_out = held_out)
  }
  list(
    data = data, formula = formula, counts = counts, ordered = I(ordered), min_gain = min_gain,
    node = as.numeric(rownames(fit$frame)), variable = fit$frame$var, n = fit$frame$n,
    deviance = fit$frame$dev, misclassified = misclass.tree(fit),
    paths = list(deviance = path("deviance"), misclassified = path("misclass")),
    best_three = as.numeric(rownames(prune.tree(fit, best = 3)$frame))
  )
}

cases <- list(
  case("iris.csv", "Species ~ Sepal_Length + Sepal_Width + Petal_Length + Petal_Width"),
  case("titanic.csv", "Survived ~ Class + Sex + Age", counts = "Freq"),
  case("housing.csv", "Sat ~ Infl + Type + Cont", counts = "Freq", min_gain = 0.001, cv = FALSE),
  case("students.csv", "Smoke ~ Sex + Pulse + Height"),
  case("simulated.csv", "four ~ u + v + a + b"),
  case("simulated.csv", "four ~ u + a + b + d", ordered = c("b", "d"), cv = FALSE),
  case("simulated.csv", "four ~ u + c", cv = FALSE),
  case("simulated.csv", "two ~ u + v + c + d", cv = FALSE),
  case("simulated.csv", "two ~ u + v + b + c"),
  case("simulated.csv", "four ~ u + v + a", min_gain = 0.002, cv = FALSE)
)
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(12), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "figures.json")
