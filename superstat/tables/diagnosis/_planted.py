"""Test the theory on a table's rows, with labels that a planted teacher makes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from superstat._base import Array, frame, reals
from superstat.experiments import progress
from superstat.methods import Ridge
from superstat.model import Constant, Empirical, Linear, Model
from superstat.tables.diagnosis._tail import null_free_basis, sphere
from superstat.tables.files._cells import listing, quote
from superstat.theory import predict

FLAT = 0.2  # on a curve whose slope −d ln ε / d ln α is below this, an error says little about the rows


def plant(
    X: Array, names: list[str], noise_var: float, whiten: bool, alpha: ArrayLike | None, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """Return the fields of a `Diagnosis` that are about the planted teacher, and notes on their limits."""
    X, notes = _standardise(X, names, whiten)
    alphas, ridge = _alphas(alpha, *X.shape), Ridge(noise_var)
    Z, shape = sphere(X, centre=False)
    scales = (Z**2).mean(axis=1) * (shape**2).sum()
    law = Empirical(np.maximum(scales, 1e-12 * np.median(scales[scales > 0])))  # a row may equal the mean
    model = Model(law, Linear(noise_var), spectrum=_spectrum(shape))
    gaussian = Model(Constant(), Linear(noise_var), spectrum=_spectrum(X))
    errors = _measure(X, noise_var, alphas, np.random.default_rng(seed))
    curve = frame({"alpha": alphas, "measured": errors.mean(axis=1)})
    curve["predicted"], curve["gaussian"] = (predict(m, ridge, alphas).mse for m in (model, gaussian))
    sem = frame({"measured": errors.std(axis=1, ddof=1) / np.sqrt(errors.shape[1])})

    # Read the Gaussian curve backwards, to find the α that is enough for each measured error.
    grid = np.geomspace(1e-3, 10 * max(alphas.max(), 1), 400)
    height = -np.log(predict(gaussian, ridge, grid).mse)
    enough = np.exp(np.interp(-np.log(curve.measured), height, np.log(grid)))
    flat = np.interp([alphas, enough], grid, np.gradient(height, np.log(grid))).min(axis=0) < FLAT
    return dict(model=model, d=X.shape[1], curve=curve, sem=sem, extra_rows=alphas / enough, flat=flat), notes


def _standardise(raw: Array, names: list[str], whiten: bool) -> tuple[Array, list[str]]:
    """Centre, whiten if asked, and scale. The notes name what limits the result."""
    basis, X, notes = null_free_basis(raw), raw - raw.mean(axis=0), []
    (n, d), rank, constant = X.shape, basis.shape[1], np.ptp(raw, axis=0) == 0
    X[:, constant] = 0
    if rank < d:
        # A column takes part in a linear relation if its axis does not lie among the directions of spread.
        axes = np.linalg.qr(basis * np.abs(X).mean(axis=0)[:, None])[0]
        related = listing(quote(names[j]) for j in np.flatnonzero((axes**2).sum(axis=1) < 1 - 1e-6))
        outcome = "Whitening dropped them" if whiten else f"So the planted error stays above {d - rank}/{d}"
        notes += [f"Constant or collinear columns leave {d - rank} null direction(s): {related}. {outcome}."]
    if whiten:
        X = np.linalg.qr(X @ basis)[0]
    elif (widths := X.std(axis=0)).max() > 100 * np.median(widths[~constant]):
        notes += [f"{quote(names[widths.argmax()])} dwarfs most columns. If their units differ, whiten them."]
    return X * np.sqrt(n) / np.linalg.norm(X), notes


def _alphas(alpha: ArrayLike | None, n: int, d: int) -> Array:
    if alpha is not None:
        return reals("alpha", alpha, f"[{2 / d}, {n / d}]")  # from two rows to all of them
    grid = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 20])[n >= 8 * d :]
    return grid[(grid * d >= 2) & (grid * d <= n / 2)]


def _spectrum(A: Array) -> Array:
    """Return the eigenvalues of AᵀA, scaled to a mean of 1."""
    values = np.linalg.eigvalsh(A.T @ A).clip(0)
    return values / values.mean()


def _measure(X: Array, noise_var: float, alphas: Array, rng: np.random.Generator) -> Array:
    """Return ridge's error at each α (rows) on each of several random subsets (columns)."""
    n, d = X.shape
    trials = min(max(6000 // d, 4), 200)  # larger problems fluctuate less, and need fewer subsets
    errors = np.empty((alphas.size, trials))
    with progress(trials, 0) as bar:
        for trial in range(trials):
            rows = X[rng.choice(n, min(n, int(alphas.max() * d) + 1), replace=False)]
            # Round α·d up in some trials and down in others, so that it is right on average.
            for k, size in enumerate((alphas * d + (trial + 0.5) / trials).astype(int)):
                # Ridge is the posterior mean, so its error over all teachers is the posterior variance.
                values = np.linalg.eigvalsh(rows[:size].T @ rows[:size]).clip(0)
                errors[k, trial] = np.mean(noise_var / (noise_var + values))
            bar.update()
    return errors
