\name{prognomics}
\alias{prognomics}
\alias{subtype}
\alias{run}
\alias{train}
\alias{predict}
\alias{predict.prognomics_model}
\alias{validate}
\alias{load_model}
\title{Subtypes and Prognostic Models}
\description{
Each function runs the \command{prognomics} command of its name, and returns its tables.
For research, not for clinical use.
}
\usage{
subtype(cohort, ..., clinical = NULL, out = tempfile("subtype"))
run(cohort, ..., clinical = NULL, out = tempfile("run"))
train(cohort, ..., clinical = NULL, out = tempfile("model"))
\method{predict}{prognomics_model}(object, newdata, ..., clinical = NULL)
validate(model, cohort, ..., clinical = NULL, out = tempfile("validate"))
load_model(path)
}
\arguments{
\item{cohort, newdata}{A matrix or data frame, in either orientation; a named list of layers and \code{clinical};
a SummarizedExperiment, ExpressionSet or MultiAssayExperiment; a named list of cohorts; or the path of a cohort.}
\item{...}{Unnamed, further cohorts. Named, the command's options: \code{k = 3} is \option{--k 3},
\code{keep_flagged = TRUE} is \option{--keep-flagged}, and a vector is a list with commas.}
\item{clinical}{A clinical table to go with a matrix of expression, or with a list of layers.}
\item{out}{The folder for the results. The default one ends with the R session.}
\item{object, model}{A model from \code{train}, \code{run} or \code{load_model}.}
\item{path}{The folder of a saved model.}
}
\details{
The command is that of \code{options(prognomics.program)}, or of the environment variable \env{PROGNOMICS}, or the one
on the path. What it says of its reading of the data comes as a message, and its errors as errors.
}
\value{
\code{subtype} returns each patient's subtype and \code{validate} the scores, as a data frame whose attribute
\code{results} lists the command's other tables and the path of its \code{report}. \code{run} returns such a list, with
\code{model}. \code{train} and \code{load_model} return the model's path, and \code{predict} a data frame.
}
\examples{
\dontrun{
model <- train(expression, clinical = patients, out = "model")
predict(model, new_expression)
}
}
