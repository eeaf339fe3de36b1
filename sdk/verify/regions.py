"""The boxes of one reachability spec or table, each with its claims, as arrays."""

from decimal import Decimal
from itertools import count

import numpy as np

from ouroboros.arrays import Floats, Indices
from ouroboros.specs.decimals import float_below
from ouroboros.specs.form import Spec
from ouroboros.verify.axes import enclose
from ouroboros.verify.claims import ClaimTable, confirm
from ouroboros.verify.outcome import Counterexample
from ouroboros.verify.problem import Problem


class Regions:
    """`outer` are the ends that the checker takes, and `inner` those that a witness may have.
    `table` has the claims, and `bounds` (boxes, claims) their bounds in each box."""

    def __init__(self, problem: Problem, spec: Spec) -> None:
        self._problem, self._spec = problem, spec
        specs = problem.specs
        if not spec.rows:
            self.table = ClaimTable([specs.clauses(spec)], specs.outputs, problem.columns)
            self.outer = enclose(specs, spec.when)
            self.inner = enclose(specs, spec.when, outwards=False)
            self.bounds = np.broadcast_to(self.table.bound, (len(spec.when), len(self.table.bound)))
            return
        self.table = ClaimTable([spec.then], specs.outputs)
        texts = ",".join(spec.rows).split(",")
        kinds = dict(zip(dict.fromkeys(texts), count()))
        kind_of = np.fromiter(map(kinds.__getitem__, texts), np.int32).reshape(len(spec.rows), -1)
        nearest, below, above = (each[kind_of] for each in _enclosures(list(kinds)))
        ends = 2 * len(specs.inputs)
        self.outer = below[:, 0:ends:2].copy(), above[:, 1:ends:2].copy()
        self.inner = nearest[:, 0:ends:2], nearest[:, 1:ends:2]
        mirrored = [claim.op[0] == "<" for clause in spec.then for claim in clause]
        self.bounds = np.where(mirrored, -below[:, ends:], above[:, ends:])

    def __len__(self) -> int:
        return len(self.bounds)

    def margins(self, boxes: Indices, points: Floats) -> Floats:
        """About how far each point is from failing the claims of its box."""
        with np.errstate(all="ignore"):
            outputs = np.nan_to_num(self._problem.evaluate(points), nan=np.nan)
            if self._problem.columns:
                return self.table.margins(outputs, boxes)
            return self.worst_clause(boxes, outputs @ self.table.coefficients.T)

    def worst_clause(self, boxes: Indices, values: Floats) -> Floats:
        """From the left side of each claim, (rows, claims), to the least margin of any clause."""
        margins = values - self.bounds[boxes]
        margins[np.isnan(margins)] = -np.inf
        best = np.maximum.reduceat(margins, self.table.clause_start[:-1], axis=1)
        return np.asarray(best.min(axis=1))

    def confirm(self, box: int, point: Floats) -> Counterexample | None:
        """The nearest point that is fit to report, if it fails the claims of that box."""
        point = self._problem.snap(point, self.inner[0][box], self.inner[1][box])
        specs = self._problem.specs
        clauses = specs.clauses(self._spec, box)
        return confirm(self._problem, clauses, point, self._spec.box(box, specs.inputs))


def _enclosures(texts: list[str]) -> tuple[Floats, Floats, Floats]:
    """The nearest doubles, and those below and above. Only a double that ends in many zero bits
    is likely to equal its decimal, so only such ones are compared. For any other, a step
    outwards is right, or does no harm."""
    nearest = np.array(list(map(float, texts)))
    below, above = np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf)
    round_ones = np.flatnonzero((nearest.view(np.int64) & 0xFFF == 0) | (nearest % 1 == 0)).tolist()
    same = [k for k in round_ones if float_below(Decimal(texts[k])) == nearest[k]]
    below.flat[same] = above.flat[same] = nearest.flat[same]
    return nearest, below, above
