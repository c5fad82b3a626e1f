from .analysis import run as run
from .saved_models import predict as predict, train as train, validate as validate
