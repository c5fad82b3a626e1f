# Reads and writes .rds and .RData files with base R alone.
#
# An S4 object keeps its slots as attributes. They are read with attr(), and never through inherits(), length() or
# another generic, which would try to load the Bioconductor package that defines the class.

slot_at <- function(object, ...) {
  for (name in c(...)) object <- attr(object, name, exact = TRUE)
  if (!is.symbol(object)) object  # An empty slot holds a placeholder symbol.
}

# `part` names an element at each level of a list. `settings` has the preferred assays, and the fields of a cohort.
read_object <- function(path, part, settings) {
  # Old Bioconductor objects mention namespaces, whose absence R warns of.
  object <- tryCatch(suppressWarnings(read_file(path)), error = function(condition) condition)
  if (!isS4(object) && inherits(object, "error")) return(list(kind = "unreadable", value = conditionMessage(object)))
  for (name in part) {
    while (is_list(object) && length(object) == 1 && !name %in% names(object)) object <- object[[1]]
    known <- if (is_list(object)) names(object)
    if (!name %in% known) return(list(kind = "absent", value = toString(known)))
    object <- object[[name]]
  }
  describe(object, settings)
}

read_file <- function(path) {
  file <- gzfile(path, "rb")
  on.exit(close(file))
  if (!identical(readBin(file, "raw", 2), charToRaw("RD"))) return(readRDS(path))
  load(path, saved <- new.env())
  contents(saved)
}

# The values of an environment, without running any promise or active binding that it holds.
contents <- function(place) {
  names <- Filter(function(name) !bindingIsActive(name, place), ls(place))
  sapply(names, function(name) eval(call("substitute", as.name(name), place)), simplify = FALSE)
}

is_list <- function(object) !isS4(object) && is.list(object) && !is.data.frame(object)

describe <- function(object, settings) {
  described <- function(kind, value) list(kind = kind, value = value)
  if (!is.null(slot_at(object, "ExperimentList"))) {
    return(described("experiments", list(
      experiments = lapply(slot_at(object, "ExperimentList", "listData"), describe, settings),
      patients = plain_frame(slot_at(object, "colData")),
      samples = plain_frame(slot_at(object, "sampleMap"))
    )))
  }
  if (!is.null(slot_at(object, "assays")) && !is.null(slot_at(object, "colData"))) {
    return(described("experiment", experiment(object, settings$assays)))
  }
  if (!is.null(slot_at(object, "assayData"))) return(described("experiment", expression_set(object)))
  if (is_list(object) && identical(object[["format"]], "prognomics cohort")) {
    return(described("cohort", object[intersect(names(object), settings$fields)]))
  }
  if (is_list(object) && !is.object(object) && length(names(object))) return(described("list", lapply(object, describe, settings)))
  table <- plain_table(object)
  if (is.null(table)) described("other", class(object)[[1]]) else described("table", table)
}

expression_set <- function(object) {
  assays <- slot_at(object, "assayData")
  if (is.environment(assays)) assays <- contents(assays)
  values <- plain_table(assays[[c(na.omit(match(c("exprs", "counts"), names(assays))), 1)[1]]])
  list(
    values = if (!is.null(values)) unname(as.matrix(values)),
    features = I(as.character(rownames(values))),
    feature_table = slot_at(object, "featureData", "data"),
    sample_table = slot_at(object, "phenoData", "data"),
    platform = toString(slot_at(object, "annotation"))
  )
}

plain_table <- function(object) {
  if (!is.null(slot_at(object, "listData")) && !is.null(slot_at(object, "nrows"))) return(plain_frame(object))
  if (isS4(object) && identical(attr(class(object), "package"), "Matrix")) return(Matrix::as.matrix(object))
  if (!isS4(object) && (is.data.frame(object) || is.matrix(object))) object
}

# An S4Vectors DataFrame as a data frame. Columns of lists, such as TCGAbiolinks' treatments, are kept only if they
# hold one value a row.
plain_frame <- function(frame) {
  columns <- lapply(slot_at(frame, "listData"), function(column) {
    if (isS4(column)) return(if (!is.null(slot_at(column, "lengths"))) rep(slot_at(column, "values"), slot_at(column, "lengths")))
    if (!is.list(column)) return(column)
    if (all(vapply(column, function(cell) is.atomic(cell) && length(cell) == 1, NA))) unlist(column, use.names = FALSE)
  })
  rows <- slot_at(frame, "rownames")
  if (is.null(rows)) rows <- seq_len(slot_at(frame, "nrows"))
  columns <- Filter(Negate(is.null), columns)
  structure(columns, names = as.character(names(columns)), class = "data.frame", row.names = rows)
}

experiment <- function(object, preferred_assays) {
  holder <- slot_at(object, "assays")
  reference <- slot_at(holder, ".xData")  # Before Bioconductor 3.10, the assays lived in a reference class.
  assays <- slot_at(if (is.null(reference)) slot_at(holder, "data") else reference[[".->data"]], "listData")
  chosen <- c(na.omit(match(preferred_assays, tolower(names(assays)))), 1)[1]
  values <- if (length(assays)) plain_table(assays[[chosen]])
  ranges <- slot_at(object, "rowRanges")
  features <- c(slot_at(object, "NAMES"), slot_at(ranges, "ranges", "NAMES"), slot_at(ranges, "partitioning", "NAMES"))
  list(
    assay = names(assays)[chosen],
    values = if (!is.null(values)) unname(as.matrix(values)),
    features = I(as.character(if (is.null(features)) rownames(values) else features)),
    feature_table = plain_frame(slot_at(if (is.null(ranges)) object else ranges, "elementMetadata")),
    sample_table = plain_frame(slot_at(object, "colData"))
  )
}

write_object <- function(object, path) {
  file <- gzfile(path, "wb", compression = 1)
  on.exit(close(file))
  saveRDS(object, file)
}
