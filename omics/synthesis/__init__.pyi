from .baselines import SMOTE as SMOTE, IndependentColumns as IndependentColumns
from .cart import SequentialTrees as SequentialTrees
from .ctgan import CTGAN as CTGAN, CopulaGAN as CopulaGAN
from .division import ConditionalSampling as ConditionalSampling, DivideAndConquer as DivideAndConquer
from .generator import Generator as Generator
from .methods import (
    METHODS as METHODS,
    load_generator as load_generator,
    make_generator as make_generator,
    make_sampler as make_sampler,
)
from .mpom import MultinomialMixture as MultinomialMixture
from .quality import (
    assess as assess,
    membership as membership,
    neighbour_distances as neighbour_distances,
    utility as utility,
)
from .sampler import SyntheticSampler as SyntheticSampler
from .scores import fidelity as fidelity
from .vae import ConditionalVAE as ConditionalVAE
