# Runs a command. Unnamed values are its arguments, and named ones its options. `given` is the call that listed them.
prognomics <- function(command, values, out, given) {
  program <- Sys.which(path.expand(getOption("prognomics.program", Sys.getenv("PROGNOMICS", "prognomics"))))
  if (!nzchar(program)) {
    stop("The prognomics command was not found. Put it on the PATH, or set options(prognomics.program = PATH).",
         call. = FALSE)
  }
  dir.create(scratch <- tempfile("prognomics"))
  on.exit(unlink(scratch, recursive = TRUE))
  keys <- if (is.null(names(values))) character(length(values)) else names(values)
  words <- Map(spell, values, keys, file.path(scratch, paste0(cohort_names(values, keys, given), ".rds")))
  words <- c(command, unlist(words[nzchar(keys)]), paste0("--out=", path.expand(out)), "--", unlist(words[!nzchar(keys)]))
  log <- file.path(scratch, "log")
  status <- system2("env", shQuote(c(without_this_r(), program, words)), stdout = FALSE, stderr = log)
  said <- readLines(log, encoding = "UTF-8", warn = FALSE)
  # R cuts a long error short, so the log before it goes in a message.
  is_error <- status != 0 & seq_along(said) >= match(TRUE, startsWith(said, "Error: "), nomatch = length(said))
  if (!all(is_error)) message(paste(said[!is_error], collapse = "\n"))
  if (status != 0) stop(sub("^Error: ", "", paste(said[is_error], collapse = "\n")), call. = FALSE)
}

# Results name each of several cohorts after its file, so that takes the name of its variable.
cohort_names <- function(values, keys, given) {
  given <- as.list(given)[-1]
  is_cohort <- !nzchar(keys) & !vapply(values, function(value) is.character(value) && is.null(dim(value)), NA)
  named <- is_cohort & sum(is_cohort) > 1 & vapply(given, is.symbol, NA)
  make.unique(ifelse(named, make.names(as.character(given)), paste0("cohort_", seq_along(values))), sep = "_")
}

# The command starts the R that its rpy2 was built for, which must not inherit this one's folders.
without_this_r <- function() {
  inherited <- c("R_HOME", "R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "R_TESTS")
  c(rbind("-u", inherited))
}

# Data go through an .rds file, so that the command reads them as it would the user's own.
spell <- function(value, key, file) {
  if (is.null(value) || isFALSE(value)) return(character())
  if (isS4(value) || is.list(value) || !is.null(dim(value))) {
    saveRDS(value, file, compress = FALSE)
    value <- file
  }
  if (!nzchar(key)) return(path.expand(value))
  flag <- paste0("--", gsub("[._]", "-", key))
  if (is.numeric(value)) value <- format(value, scientific = FALSE, trim = TRUE, digits = 15)
  if (isTRUE(value)) flag else paste0(flag, "=", paste(value, collapse = ","))
}

with_clinical <- function(cohort, clinical) {
  if (is.null(clinical)) return(cohort)
  is_layers <- is.list(cohort) && !is.data.frame(cohort)
  c(if (is_layers) cohort else list(mrna = cohort), list(clinical = clinical))
}

read_result <- function(path) {
  table <- utils::read.delim(path, colClasses = "character", check.names = FALSE, encoding = "UTF-8")
  table[] <- lapply(table, sub, pattern = "^'('*[=@+-])", replacement = "\\1") # The guard against spreadsheets.
  measured <- !names(table) %in% c("patient", "sample", "feature", "gene", "cohort")
  table[measured] <- lapply(table[measured], as_type)
  table
}

# type.convert() does not know Python's spelling of TRUE and FALSE.
as_type <- function(text) {
  if (all(text %in% c("True", "False", NA))) as.logical(text) else utils::type.convert(text, as.is = TRUE)
}

read_results <- function(folder) {
  files <- list.files(folder, "[.]tsv$")
  tables <- stats::setNames(lapply(file.path(folder, files), read_result), sub("[.]tsv$", "", files))
  c(tables, list(report = normalizePath(file.path(folder, "report.html"))))
}

with_results <- function(table, folder) {
  structure(table, results = read_results(folder))
}
