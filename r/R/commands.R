subtype <- function(cohort, ..., clinical = NULL, out = tempfile("subtype")) {
  prognomics("subtype", list(with_clinical(cohort, clinical), ...), out, substitute(list(cohort, ...)))
  with_results(read_result(file.path(out, "subtypes.tsv")), out)
}

run <- function(cohort, ..., clinical = NULL, out = tempfile("run")) {
  prognomics("run", list(with_clinical(cohort, clinical), ...), out, substitute(list(cohort, ...)))
  c(read_results(out), list(model = load_model(file.path(out, "model"))))
}

train <- function(cohort, ..., clinical = NULL, out = tempfile("model")) {
  prognomics("train", list(with_clinical(cohort, clinical), ...), out, substitute(list(cohort, ...)))
  load_model(out)
}

predict.prognomics_model <- function(object, newdata, ..., clinical = NULL) {
  out <- file.path(tempfile("predict"), "predictions.tsv")
  on.exit(unlink(dirname(out), recursive = TRUE))
  values <- list(unclass(object), with_clinical(newdata, clinical), ...)
  prognomics("predict", values, out, substitute(list(object, newdata, ...)))
  read_result(out)
}

validate <- function(model, cohort, ..., clinical = NULL, out = tempfile("validate")) {
  values <- list(unclass(model), with_clinical(cohort, clinical), ...)
  prognomics("validate", values, out, substitute(list(model, cohort, ...)))
  with_results(read_result(file.path(out, "metrics.tsv")), out)
}

load_model <- function(path) {
  structure(normalizePath(path, mustWork = TRUE), class = c("prognomics_model", "character"))
}
