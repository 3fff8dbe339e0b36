"""The points of a table's learning curve: the error, its interval, and the best λ."""

from typing import Any

import numpy as np
from scipy import special

from superstat._base import Array
from superstat.tables.curve._fits import AGREEMENT, measure, search
from superstat.tables.curve._forecast import Path, WholeFit
from superstat.tables.curve._leverage import Rows, solve
from superstat.tables.curve._report import LEVEL, Estimate

GAIN_ERROR = 0.3  # the relative standard error that is allowed for a forecast gain
LEAD = 0.98  # a share of the error: a smaller lead is no reason to leave the whole table's units
TAIL = (1 + LEVEL) / 2
UNSEEN = 5  # chosen so that the interval covers on simulated tables with heavy tails


class Estimates:
    """The estimates for one table, at the given λ or, if that is None, at the best λ for each size.

    ``choices`` holds the table as it is and perhaps standardised, and each size takes the units that do best.
    """

    def __init__(self, choices: list[Rows], lam: float | None) -> None:
        self.lam, self.paths = lam, [Path(rows) for rows in choices]
        first, last = self.paths[0], self.paths[-1]
        # Standardising wins a tie, unless it blows up a rare column.
        tie = LEAD if np.abs(last.rows.X).max() > 10 else 1.002
        self.path = last if last.risk.min() < tie * first.risk.min() else first
        self.rows = rows = self.path.rows
        self.ample = rows.N - np.bincount(rows.groups)[rows.groups].mean()  # too many to leave a group out
        self.wholes: dict[float, tuple[WholeFit, bool]] = {}
        self.whole = self._whole(self.path.best(rows.N) if lam is None else lam)[0]
        self.errors = self._errors(self.whole.m)
        self.now = interval(rows, self.errors, self.whole.df2, 0).error
        # A forecast starts from the left-out error itself, and not from its smoothed count.
        self.anchor = self.now / max(self.whole.errors(rows.N).mean(), 1e-300)

    def at(self, n: int) -> Estimate:
        """The estimate for n training rows."""
        path, lam, share = self._choose(n)
        if self.lam is None:
            return self._estimate(path, n, lam)
        own = self._estimate(path, n, self.lam)
        # A small gain needs no estimate of its own.
        best = own.error * share if share > 0.9 else self._estimate(path, n, lam).error
        return own if own.error < best and not own.doubt else own._replace(best_lam=lam, best_error=best)

    def limit(self) -> Estimate:
        """The estimate for unlimited rows, which leave no variance and need no penalty."""
        path, rows = self.path, self.rows
        found = self._forecast(path.fit(path.lam[path.trusted][path.limit[path.trusted].argmin()]))
        if not path.trusted[0] or 4 * max(rows.Z.shape[1], path.df[0]) > rows.N:
            cause = f"it has too few {'groups' if rows.grouped else 'rows'} a column"
        elif path.separates:
            cause = "a plane all but separates its classes"
        else:
            return found
        today = self._estimate(path, rows.N, path.best(rows.N))
        return self._open(found, max(found.high, today.high), cause)

    def constant(self) -> tuple[float, bool]:
        """The error of a guess that ignores X, and whether the best λ beats it on the same rows."""
        y, groups = self.rows.y, self.rows.groups
        others = (y.sum() - np.bincount(groups, y)) / (len(y) - np.bincount(groups))
        errors = self._errors(np.sign(y.mean() or 1) if self.rows.classes else others[groups])
        best = self._errors(self._whole(self.path.best(len(y)))[0].m)
        lead = standard_errors(errors - best, groups) > special.stdtrit(groups.max(), TAIL)
        return float(errors.mean()), bool(lead and best.mean() < 0.995 * errors.mean())

    def _choose(self, n: int) -> tuple[Path, float, float]:
        """The best units and λ, and their error as a share of the given λ's if real subsets chose them."""
        if n >= self.ample:
            return self.path, self.path.best(max(n, self.rows.N)), 0
        found = {}
        for path in self.paths:
            start, given = path.best(n), [] if self.lam is None else [path.rows.usable(self.lam)]
            errors = search(path.rows, n, start, given)
            lam = min(errors, key=errors.__getitem__)
            lam = lam if errors[lam] < 0.995 * errors[start] or [lam] == given else start
            share = errors[lam] / max(errors[given[0]], 1e-300) if given else 1
            found[path, lam, min(share, 1)] = errors[lam] * (LEAD if path is self.path else 1)
        return min(found, key=found.__getitem__)

    def _estimate(self, path: Path, n: int, asked: float) -> Estimate:
        rows, lam = path.rows, path.rows.usable(asked)
        if n < self.ample:
            found = self._within(path, n, lam)
        elif n <= rows.N:
            fit, measured = self._whole(lam)
            found = interval(rows, self._errors(fit.m), fit.df2, 0)._replace(measured=measured)
        else:
            matched = path.matching(n, lam)
            found = self._forecast(fit := path.fit(max(matched, min(lam, path.lam[0]))), n)
            spare = rows.N - fit.df > 1 and rows.N - fit.df2 > 5 * (rows.N - self.ample)
            if not (spare and (path.complete or matched > 0.9 * path.lam[0])):
                # At the best λ more rows cannot hurt. At a given one they can, at the interpolation peak.
                high = found.high if self.lam is None else 1.0 if rows.classes else np.inf
                found = self._open(found, high, "the fit leaves it no rows to spare")
        return found._replace(best_lam=asked, scaled=bool(np.any(rows.scaled)))

    def _within(self, path: Path, n: int, lam: float) -> Estimate:
        """Solve the equations, and keep their answer if real subsets bear it out."""
        rows = path.rows
        cavity = solve(rows, n, lam) if rows.solvable else None
        guide = self.errors if cavity is None else self._errors(cavity.m, cavity.v)
        errors, gap, sem = measure(rows, n, lam, guide)
        seen = ~np.isnan(errors)
        errors[~seen] = self.errors[~seen] * errors[seen].sum() / max(self.errors[seen].sum(), 1e-300)
        agree = cavity is not None and abs(gap) <= max(AGREEMENT * guide.mean(), sem)
        errors = guide if agree else errors
        rough = min(sem / max(errors.mean(), 1e-300), 1)
        return interval(rows, errors, min(self.whole.df2, n), rough)._replace(measured=not agree)

    def _whole(self, lam: float) -> tuple[WholeFit, bool]:
        """The whole table's fit, and whether real fits left its rows out. For ridge one step is exact."""
        rows, lam = self.rows, self.rows.usable(lam)
        if lam not in self.wholes:
            fit, real = self.path.fit(lam), not rows.solvable
            if not (real or rows.linear):
                refit = WholeFit(rows, lam, fit.theta, refit=True)
                gaps = self._errors(refit.m) - (errors := self._errors(fit.m))
                if abs(gaps.mean()) > 0.05 * errors.mean() and abs(standard_errors(gaps, rows.groups)) > 2.5:
                    fit, real = refit, True
            self.wholes[lam] = fit, real
        return self.wholes[lam]

    def _forecast(self, fit: WholeFit, n: float = np.inf) -> Estimate:
        errors = self.anchor * fit.errors(n)
        gain = np.log(self.now / errors.mean()) if self.now and errors.any() else 0
        return interval(self.rows, errors, fit.df2, GAIN_ERROR * abs(gain))

    def _open(self, forecast: Estimate, high: float, doubt: str) -> Estimate:
        """A forecast with no lower bound. A few groups can vouch for no gain at all."""
        error = min(self.now, high) if self.rows.grouped else forecast.error
        return Estimate(error, 0.0, high, 0.0, error, doubt)

    def _errors(self, m: Array, v: Array | float = 0) -> Array:
        """Each row's error when its prediction is N(m, v)."""
        y = self.rows.y
        return special.ndtr(-y * m / np.sqrt(v + 1e-300)) if self.rows.classes else (y - m) ** 2 + v


def standard_errors(values: Array, groups: Any) -> float:
    """How many standard errors the mean of ``values`` lies above 0, if whole groups are independent."""
    sums = np.bincount(groups, values - values.mean())
    return float(values.sum() / max(np.sqrt(len(sums) * sums.var(ddof=1)), 1e-300))


def interval(rows: Rows, errors: Array, df2: float, rough: float) -> Estimate:
    """Add the sampling error of the rows' ``errors`` to the method's own relative error, ``rough``."""
    error, N, own = float(errors.mean()), rows.N, special.ndtri(TAIL) * rough
    sizes = np.bincount(rows.groups)
    # The jackknife: the share by which the mean would fall without each group.
    shares = np.bincount(rows.groups, errors - error) / ((N - sizes) * max(error, 1e-300))
    G, squares, dof = len(sizes), shares**2, max(N**2 / (sizes @ sizes) - 1, 1)
    spare = max(N - df2, 2) / N  # left-out errors share one fit, and so count for fewer
    variance = squares.sum() * (G - 1) / G
    if rows.classes:  # Jeffreys's interval for a proportion
        # Leaving a row out tilts balanced classes against it, so a count can be worse than a coin toss.
        count = np.clip((1 - error) / (error * variance), G, N) if rows.grouped and variance else G
        count = max(count * spare * (special.ndtri(TAIL) / special.stdtrit(dof, TAIL)) ** 2, 2)
        error = min(error, 0.5)
        ends = special.betaincinv(count * error + 0.5, count * (1 - error) + 0.5, [1 - TAIL, TAIL])
        below, above = np.hypot(ends - error, error * np.expm1([-own, own]))
        return Estimate(error, float(max(error - below, 0)), float(min(error + above, 1)), 0.0, error)
    # Student's interval in logarithms, with as few degrees of freedom as the errors' tails leave.
    dof = min(2 * G * squares.mean() ** 2 / max(squares.var(), 1e-300), dof) if variance else dof
    width = np.hypot(special.stdtrit(dof, TAIL) * np.sqrt(variance / spare), own)
    # Under heavy tails a sample tends to lack the rows that matter most. So allow for a few more like its
    # worst, as far as Gaussian noise would not explain that, and like its longest, if long rows err more.
    growth = np.corrcoef(errors, rows.lengths)[0, 1] if variance and np.ptp(rows.lengths) else 0
    unseen = UNSEEN * (max(shares.max() - 1.5 * np.log(G) / G, 0) + max(growth, 0) * rows.lengths.max())
    low, high = error * np.exp([-width, min(width + unseen, 100)])
    if shares.max() > 0.5:
        doubt = f"one {'group' if rows.grouped else 'row'} causes most of the error"
        return Estimate(error, float(low), np.inf, 0.0, error, doubt)
    return Estimate(error, float(low), float(high), 0.0, error)
