"""The ways in which a student learns."""

from dataclasses import dataclass
from typing import Any, ClassVar

from superstat._base import instance
from superstat.methods.losses import Loss, SquareLoss
from superstat.methods.penalties import L1, L2, Penalty


class Method:
    """A way to estimate the weights: it ``minimizes`` a loss plus a penalty, or takes a posterior mean."""

    minimizes: ClassVar[bool]

    def student(self, model: Any) -> tuple[Any, Any]:
        """What it applies to the labels and to the weights: (loss, penalty) or (channel, prior)."""
        raise NotImplementedError

    def check(self, model: Any) -> None:
        """Raise if it makes no sense on this model."""
        reader = self.student(model)[0]
        if reader.binary and not model.channel.binary:
            raise ValueError(f"{reader} needs labels ±1, but {model.channel} gives real labels")


@dataclass(frozen=True)
class BayesOptimal(Method):
    """The posterior mean under the teacher's own channel and prior. No method has a smaller error."""

    minimizes: ClassVar[bool] = False

    def student(self, model: Any) -> tuple[Any, Any]:
        return model.channel, model.prior


@dataclass(frozen=True)
class PosteriorMean(Method):
    """The posterior mean of a student who assumes this ``channel`` and ``prior``, rightly or not.

    Its prediction assumes replica symmetry, which can fail for a student who is much too confident.
    """

    channel: Any
    prior: Any
    minimizes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        # Told by what they can do, since this floor does not import the models.
        if isinstance(self.channel, type) or not hasattr(self.channel, "gaussian_noise"):
            raise TypeError(f"channel must be a Channel, such as Linear(0.1), got {self.channel!r}")
        if isinstance(self.prior, type) or not hasattr(self.prior, "second_moment"):
            raise TypeError(f"prior must be a Prior, such as GaussianPrior(), got {self.prior!r}")

    def student(self, model: Any) -> tuple[Any, Any]:
        return self.channel, self.prior


@dataclass(frozen=True)
class ERM(Method):
    """Empirical risk minimisation: the θ that minimises Σ ``loss`` + ``penalty``.

    Examples
    --------
    >>> import superstat as ss
    >>> ERM(ss.HuberLoss(1), ss.L2(0.3))
    ERM(loss=HuberLoss(delta=1.0), penalty=L2(lam=0.3))
    """

    loss: Loss
    penalty: Penalty
    minimizes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        instance("loss", self.loss, Loss, "SquareLoss()")
        instance("penalty", self.penalty, Penalty, "L2(0.3)")

    def student(self, model: Any) -> tuple[Loss, Penalty]:
        return self.loss, self.penalty


@dataclass(frozen=True, init=False, repr=False)
class _LeastSquares(ERM):
    """Square loss with a penalty of one strength."""

    _penalty: ClassVar[type[L1] | type[L2]]

    def __init__(self, lam: float) -> None:
        super().__init__(SquareLoss(), self._penalty(lam))

    @property
    def lam(self) -> float:
        """The strength λ of the penalty."""
        return vars(self.penalty)["lam"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(lam={self.lam})"


class Ridge(_LeastSquares):
    """``ERM(SquareLoss(), L2(lam))``. It is scikit-learn's ``Ridge(lam)`` with no intercept."""

    _penalty = L2


class Lasso(_LeastSquares):
    """``ERM(SquareLoss(), L1(lam))``. It is scikit-learn's ``Lasso(lam / n)`` with no intercept."""

    _penalty = L1
