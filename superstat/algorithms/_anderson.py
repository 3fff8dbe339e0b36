"""Anderson's mixing, which finds a fixed point that an iteration only circles."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from superstat._base import Array

_MEMORY = 20
_PERIOD = 5  # plain steps between extrapolations keep the iteration near its natural path


class AndersonMixer:
    """Combine the last iterates so that their steps, measured in the given scales, cancel best."""

    def __init__(self, scales: Sequence[Any]) -> None:
        self.scales, self.count = scales, 0
        self.last: list[Array] = []
        self.iterates: deque[list[Array]] = deque(maxlen=_MEMORY)
        self.steps: deque[Array] = deque(maxlen=_MEMORY)

    def mix(self, iterate: list[Array]) -> list[Array]:
        """Take the newest iterate, as a list of arrays, and return the one to go on from."""
        if self.last:
            steps = zip(iterate, self.last, self.scales, strict=True)
            self.steps.append(np.concatenate([(new - old) * scale for new, old, scale in steps]))
            self.iterates.append(iterate)
        self.count += 1
        if self.count % _PERIOD == 0 and np.isfinite(self.steps).all():
            weights = np.linalg.lstsq(np.diff(self.steps, axis=0).T, self.steps[-1], rcond=1e-6)[0]
            histories = zip(*self.iterates, strict=True)
            iterate = [past[-1] - weights @ np.diff(past, axis=0) for past in histories]
        self.last = iterate
        return iterate
