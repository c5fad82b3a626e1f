"""Digital twins: patient networks, and predictions by a vote of similar synthetic patients."""

from omics.synthesis.gower import gower_distances as gower_distances
from omics.twins.classifier import TwinClassifier as TwinClassifier
from omics.twins.study import study_twins as study_twins
