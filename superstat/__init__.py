"""Learning curves of generalized linear models with heavy-tailed covariates."""

from superstat._base import ConvergenceError
from superstat.algorithms import Fit, gamp, minimize_risk
from superstat.contracts import check
from superstat.experiments import Sample, Simulation, sample, simulate, sweep
from superstat.methods.losses import (
    AbsoluteLoss,
    HingeLoss,
    HuberLoss,
    LogisticLoss,
    Loss,
    QuantileLoss,
    SquareLoss,
)
from superstat.methods.penalties import L1, L2, ElasticNet, Penalty
from superstat.methods.students import ERM, BayesOptimal, Lasso, PosteriorMean, Ridge
from superstat.model._model import Model
from superstat.model.channels import Channel, Linear, Noise, Probit
from superstat.model.derived import Contaminated, Empirical, Truncated
from superstat.model.law import Law
from superstat.model.logit import Logit
from superstat.model.phase import PhaseRetrieval
from superstat.model.priors import GaussBernoulliPrior, GaussianPrior, Prior, RademacherPrior
from superstat.model.scales import Constant, Gamma, InverseGamma, LogNormal
from superstat.plotting import colour, plot
from superstat.tables import Diagnosis, LearningCurve, diagnose, learning_curve
from superstat.theory import Decay, Prediction, Tuned, decay, free_energy, predict, state_evolution, tune

__version__ = "0.1.0"

__all__ = [
    "ERM",
    "L1",
    "L2",
    "AbsoluteLoss",
    "BayesOptimal",
    "Channel",
    "Constant",
    "Contaminated",
    "ConvergenceError",
    "Decay",
    "Diagnosis",
    "ElasticNet",
    "Empirical",
    "Fit",
    "Gamma",
    "GaussBernoulliPrior",
    "GaussianPrior",
    "HingeLoss",
    "HuberLoss",
    "InverseGamma",
    "Lasso",
    "Law",
    "LearningCurve",
    "Linear",
    "LogNormal",
    "LogisticLoss",
    "Logit",
    "Loss",
    "Model",
    "Noise",
    "Penalty",
    "PhaseRetrieval",
    "PosteriorMean",
    "Prediction",
    "Prior",
    "Probit",
    "QuantileLoss",
    "RademacherPrior",
    "Ridge",
    "Sample",
    "Simulation",
    "SquareLoss",
    "Truncated",
    "Tuned",
    "check",
    "colour",
    "decay",
    "diagnose",
    "free_energy",
    "gamp",
    "learning_curve",
    "minimize_risk",
    "plot",
    "predict",
    "sample",
    "simulate",
    "state_evolution",
    "sweep",
    "tune",
]
