"""The teacher and its data: laws of the scale, priors and channels."""

from superstat.model._model import Model
from superstat.model.channels import Channel, Linear, Noise
from superstat.model.derived import Empirical
from superstat.model.law import Law
from superstat.model.priors import GaussianPrior, Prior
from superstat.model.scales import Constant, InverseGamma
