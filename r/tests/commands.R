library(prognomics)

if (nzchar(Sys.which(Sys.getenv("PROGNOMICS", "prognomics")))) {
  set.seed(1)
  group <- rep(0:1, 60)
  patients <- sprintf("%03d", seq_along(group))
  expression <- matrix(rnorm(200 * 120, 8), 200, dimnames = list(paste0("GENE", 1:200), patients))
  expression[1:60, ] <- expression[1:60, ] + outer(rep(c(-2, 2), 30), group)
  clinical <- data.frame(
    patient = patients, age = sample(40:80, 120, TRUE), OS = rbinom(120, 1, 0.8),
    OS.time = ceiling(rexp(120, exp(1.5 * group) / 2000))
  )

  subtypes <- subtype(expression, clinical = clinical, k = 2)
  stopifnot(identical(subtypes$patient, patients), mean(subtypes$subtype == 2 - group) > 0.95)

  model <- train(list(mrna = expression[, 1:80], clinical = clinical[1:80, ]))
  risks <- predict(load_model(model), expression[, 81:120], clinical = clinical[81:120, ])
  stopifnot(identical(risks$patient, patients[81:120]), cor(risks$omics_risk, group[81:120]) > 0.8)
  stopifnot(is.logical(subtypes$stable), is.logical(risks$in_training))

  oslo <- list(mrna = expression[, 81:100], clinical = clinical[81:100, ])
  lyon <- list(mrna = expression[, 101:120], clinical = clinical[101:120, ])
  scores <- validate(model, oslo, lyon)
  stopifnot(c("oslo", "lyon") %in% scores$cohort, file.exists(attr(scores, "results")$report))

  results <- run(expression, clinical = clinical, repeats = 1)
  stopifnot(is.data.frame(results$metrics), inherits(results$model, "prognomics_model"))

  refusal <- tryCatch(train(expression, clinical = clinical, endpoint = "$(no); DFS"), error = conditionMessage)
  stopifnot(grepl("$(no); DFS", refusal, fixed = TRUE), !grepl("Patients:", refusal))
}
