from .generator import Generator as Generator
from .generators.baselines import SMOTE as SMOTE, IndependentColumns as IndependentColumns
from .generators.cart import SequentialTrees as SequentialTrees
from .generators.ctgan import CTGAN as CTGAN, CopulaGAN as CopulaGAN
from .generators.division import ConditionalSampling as ConditionalSampling, DivideAndConquer as DivideAndConquer
from .generators.mpom import MultinomialMixture as MultinomialMixture
from .generators.vae import ConditionalVAE as ConditionalVAE
from .methods import (
    METHODS as METHODS,
    load_generator as load_generator,
    make_generator as make_generator,
    make_sampler as make_sampler,
)
from .quality import assess as assess
from .sampler import SyntheticSampler as SyntheticSampler
