"""The tests that every part must pass, ours and a reader's. Each sets a method against an independent one."""

from typing import Any

import numpy as np

from superstat._base import Part
from superstat.contracts import _parts
from superstat.contracts._compare import FIELDS, PROBES, WIDTHS, ContractError
from superstat.methods import Loss, Penalty
from superstat.model import Channel, Law, Prior
from superstat.model.scipy_law import as_law

_OURS = ("superstat.model.", "superstat.methods.")
_CONTRACTS: dict[type, Any] = {
    Law: _parts.law_contract,
    Prior: _parts.prior_contract,
    Channel: _parts.channel_contract,
    Loss: _parts.loss_contract,
    Penalty: _parts.penalty_contract,
}


def check(part: Law | Prior | Channel | Loss | Penalty) -> None:
    """Test a law, prior, channel, loss or penalty against its contract, and raise if it fails.

    Denoisers are compared with derivatives of ln Z, proximal maps with the function that they minimise,
    averages with draws, and each closed form, declared or inherited, with the general one. The solvers run
    the same tests on any part of yours, with fewer draws.

    Examples
    --------
    >>> import superstat as ss
    >>> ss.check(ss.HuberLoss(0.5))
    """
    if type(part).__module__.startswith("scipy.stats"):
        part = as_law("part", part, "InverseGamma(3)")
    _run(part, draws=200_000)
    if isinstance(part, Channel):
        _parts.stays_finite(part)


def verify(*parts: Part) -> None:
    """Test parts before a solver trusts them. The package's own classes have been tested already."""
    for part in {id(part): part for part in parts}.values():
        verify(*(inner for inner in vars(part).values() if isinstance(inner, Law)))
        if built_in(part):
            continue
        if not isinstance(part, Law):
            _run(part, draws=30_000)
            continue
        part.rule(1, 1)
        # A law keeps its quadrature rules, so it is tested once, and may not change afterwards.
        state = _parts.fingerprint(part)
        if "verified" not in part._rules:
            _run(part, draws=30_000)
        if part._rules.setdefault("verified", state) != state:
            raise ContractError(f"{part} has changed since it was first used: make a new law instead")


def built_in(part: object) -> bool:
    """Whether a part's class is one of ours, and not a subclass, which may have changed any method."""
    return type(part).__module__.startswith(_OURS)


def closed_form(part: object, name: str) -> Any:
    """A built-in part's private method of this name, or None. No contract tests it, so no subclass has it."""
    return getattr(part, name, None) if built_in(part) else None


def _run(part: object, draws: int) -> None:
    kind = next((kind for kind in _CONTRACTS if isinstance(part, kind)), None)
    if kind is None:
        raise TypeError(f"part must be an instance of Law, Prior, Channel, Loss or Penalty, got {part!r}")
    try:
        with np.errstate(all="ignore"):
            _CONTRACTS[kind](part, np.random.default_rng(0), draws)
    except ContractError as error:
        ours = next(parent for parent in type(part).__mro__ if parent.__module__.startswith(_OURS))
        hint = f". It inherits closed forms from {ours.__name__}: subclass {kind.__name__} to have none"
        raise ContractError(f"{part}: {error}{'' if ours in (kind, type(part)) else hint}") from None
