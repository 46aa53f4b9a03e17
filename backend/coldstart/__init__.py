"""Pick the images worth labelling, and label the rest."""

from coldstart.errors import ColdStartError
from coldstart.folders import embed, pretrain
from coldstart.geometry.furthest import furthest_points
from coldstart.learner import Learner, select
from coldstart.pool import Pool

__all__ = ["ColdStartError", "Learner", "Pool", "embed", "furthest_points", "pretrain", "select"]
