"""The student: losses, penalties, and the methods made of them."""

from superstat.methods.losses import HingeLoss, LogisticLoss, Loss, SquareLoss
from superstat.methods.penalties import L2, ElasticNet, Penalty
from superstat.methods.students import ERM, BayesOptimal, Lasso, Method, PosteriorMean, Ridge
