"""Which weights a repair goes on with: free ones, or ones whose signs make it monotone.

Free weights can stay nearest to a model that is nearly monotone, but need a proof by slopes and a
tolerance. Signs need neither, but may take much from a network, which it must then learn again.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ouroboros.errors import InputError
from ouroboros.graph.network import Network
from ouroboros.repair.mender import Mender
from ouroboros.repair.rows import Reference
from ouroboros.specs.spec_set import SpecSet
from ouroboros.train.signed import Signs, directions_of, weight_signs
from ouroboros.verify.outcome import Finding
from ouroboros.verify.signs import holds_by_signs

log = logging.getLogger("ouroboros.repair")

_MOST_FREE_ROUNDS = 10  # That leave a monotonicity spec unproved.
_NEARLY_AS_CLOSE = 1.1
_TOO_TIGHT = "a monotonicity spec has less tolerance than the rounding of this network needs"


class Strategy:
    def __init__(
        self, given: Network, specs: SpecSet, reference: Reference, pause: Callable[[], None]
    ) -> None:
        self._specs, self._reference, self._pause = specs, reference, pause
        self._kept, self._free_rounds = given, 0
        self._may_have_signs = bool(nearest_signs(given, specs))
        # In float32, only signs prove a tolerance of 0.
        is_exact = any(spec.order and spec.order.tolerance == 0 for spec in specs.specs)
        self._is_signed = self._may_have_signs and (is_exact or all_hold_by_signs(given, specs))
        if reference.objective:
            keeps_signs = self._is_signed and all_hold_by_signs(given, specs)
            fitter = self._made(given, nearest_signs(given, specs) if keeps_signs else ())
            fitter.fit(reference.rows)
            self._kept = fitter.network()
        self._signed: Mender | None = None
        self.mender = self._with_signs() if self._is_signed else self._made(self._kept)
        if ignores := bool(specs.ignored_inputs().any()):
            self.mender.fit()  # The other inputs make up for those, as far as they can.
        # Whether the latest search was of other weights than the mender's.
        self.has_moved = self._is_signed or self._kept is not given or ignores

    def _made(self, start: Network, signs: Sequence[Signs] = ()) -> Mender:
        return Mender(start, self._kept, self._specs, self._reference, self._pause, signs)

    def _with_signs(self) -> Mender:
        if not self._signed:
            signs = nearest_signs(self._kept, self._specs)
            self._signed = self._made(self._kept, signs)
            for _ in range(0 if all_hold_by_signs(self._kept, self._specs) else 2):
                self._signed.fit()
                self._signed = self._made(self._signed.network(), signs)
        return self._signed

    def mend(self, findings: Sequence[Finding]) -> None:
        self.mender.mend(findings)
        self.has_moved = False

    def reconsider(self, findings: Sequence[Finding]) -> str:
        """After a search that ended with no proof. Returns why there will be none, if it knows."""
        pairs = zip(self._specs.specs, findings, strict=False)
        failed = [each for spec, each in pairs if spec.order and each.verdict != "proved"]
        if self._is_signed or not failed:
            return ""
        self._free_rounds += 1
        is_stuck = self._free_rounds >= _MOST_FREE_ROUNDS
        by_rounding = any(each.reason.startswith("rounding alone") for each in failed)
        if not self._may_have_signs:
            return _TOO_TIGHT * (is_stuck and by_rounding)
        if (
            is_stuck
            or by_rounding
            or self._with_signs().distance() <= _NEARLY_AS_CLOSE * self.mender.distance()
        ):
            log.info("going on with weights whose signs make the model monotone")
            self.mender, self._is_signed, self.has_moved = self._with_signs(), True, True
        return ""


def all_hold_by_signs(network: Network, specs: SpecSet) -> bool:
    orders = [spec for spec in specs.specs if spec.order]
    return bool(orders) and all(holds_by_signs(network, specs, each) for each in orders)


def nearest_signs(network: Network, specs: SpecSet) -> list[Signs]:
    """Those that take least from its weights; none if it can have none."""
    nodes = network.nodes
    if not all(each.follows and each.curve.keeps_order for each in nodes):
        return []
    with suppress(InputError):
        directions = directions_of(specs)
        both = np.zeros(len(network.centre), np.bool_)
        if encoder := network.encoder:
            steps = [np.diff(each.values[:-1].astype(np.int64), axis=0) for each in encoder.tables]
            rises, falls = (
                np.concatenate([(s * each > 0).any(0) for each in steps]) for s in (1, -1)
            )
            directions = directions[:, encoder.owners] * np.where(rises, 1, -1 * falls)
            both = rises & falls & directions.any(axis=0)
        like = [node.weight.astype(np.float64) for node in nodes]
        first, *others = weight_signs(directions, network.widths[1:-1], like)
        # A curve that both rises and falls along a monotone input can take no part.
        return [replace(first, sign=first.sign * ~both, free=first.free * ~both), *others]
    return []
