from .classifiers import Classifier as Classifier, make_classifier as make_classifier
from .cohorts import cohort_task as cohort_task, prepare_task as prepare_task
from .model import TableEncoder as TableEncoder, TableModel as TableModel
from .study import (
    Study as Study,
    delong_test as delong_test,
    run_study as run_study,
    score_predictions as score_predictions,
)
from .task import Task as Task
from .training import Recipe as Recipe
