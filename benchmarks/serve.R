# Times one function of peers.R, once for each line of input. rscript.py is the other side.
# A function may return a function, which makes its answer after the clock has stopped.

arguments <- commandArgs(trailingOnly = TRUE)
source(arguments[1])
setwd(arguments[2])
options(contrasts = c("contr.treatment", "contr.treatment"), warn = -1)
say <- function(line) {
  cat(line, "\n", sep = "")
  flush(stdout())
}

need <- function(package) {
  if (!suppressMessages(require(package, character.only = TRUE, quietly = TRUE))) {
    say(paste("no", package))
    quit()
  }
}
need("jsonlite")
job <- fromJSON("job.json", simplifyDataFrame = FALSE)
for (package in job$needs) need(package)

read_column <- function(column) {
  values <- readBin(column$name, "double", job$rows)
  if (is.null(column$levels)) return(values)
  structure(as.integer(values) + 1L, levels = column$levels, class = column$class)
}
frame <- list2DF(setNames(lapply(job$columns, read_column), sapply(job$columns, `[[`, "name")))
peer <- get(job$call)
fit <- if (!is.null(job$setup)) get(job$setup)(frame, job$model)

requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  say("started")
  start <- Sys.time()
  result <- if (is.null(fit)) peer(frame, job$model) else peer(fit)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  if (is.function(result)) result <- result()
  say(toJSON(c(seconds = seconds, result), digits = NA, null = "null", na = "null"))
}
