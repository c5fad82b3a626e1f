subtype <- function(cohort, ..., clinical = NULL, out = tempfile("subtype")) {
  prognomics("subtype", list(with_clinical(cohort, clinical), ...), out)
  with_results(read_result(file.path(out, "subtypes.tsv")), out)
}

run <- function(cohort, ..., clinical = NULL, out = tempfile("run")) {
  prognomics("run", list(with_clinical(cohort, clinical), ...), out)
  c(read_results(out), list(model = load_model(file.path(out, "model"))))
}

train <- function(cohort, ..., clinical = NULL, out = tempfile("model")) {
  prognomics("train", list(with_clinical(cohort, clinical), ...), out)
  load_model(out)
}

predict.prognomics_model <- function(object, newdata, ..., clinical = NULL) {
  out <- file.path(tempfile("predict"), "predictions.tsv")
  on.exit(unlink(dirname(out), recursive = TRUE))
  prognomics("predict", list(unclass(object), with_clinical(newdata, clinical), ...), out)
  read_result(out)
}

validate <- function(model, cohort, ..., clinical = NULL, out = tempfile("validate")) {
  prognomics("validate", list(unclass(model), with_clinical(cohort, clinical), ...), out)
  with_results(read_result(file.path(out, "metrics.tsv")), out)
}

load_model <- function(path) {
  structure(normalizePath(path, mustWork = TRUE), class = c("prognomics_model", "character"))
}
