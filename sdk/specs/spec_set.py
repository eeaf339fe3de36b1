"""A domain, its outputs, and the specs over them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from ouroboros.arrays import Flags
from ouroboros.errors import InputError, place
from ouroboros.specs.claims import Claim, ClaimsLike, Clause, as_assumptions
from ouroboros.specs.fitting import Fitter
from ouroboros.specs.form import Spec
from ouroboros.specs.kinds import BoxLike, Loop
from ouroboros.specs.names import SECOND, as_names, shown
from ouroboros.specs.plant import Plant
from ouroboros.specs.ranges import Box, as_box


def label(position: int, name: object) -> str:
    return f"spec {position + 1}" + (f" ({name!r})" if name else "")


@dataclass(frozen=True, init=False)
class SpecSet:
    """The domain of a network, its outputs, and the specs over them. `inputs` and `outputs` are in
    the network's order. The domain has only the inputs that meet what it can `assume`.
    Specs are kept in canonical form."""

    inputs: Box
    outputs: tuple[str, ...]
    specs: tuple[Spec, ...]
    assume: tuple[Claim, ...]
    loops: tuple[Spec, ...]  # More specs, numbered after the others.
    # The rest is for VNN-LIB, and no part of the public interface.
    tables: tuple[Spec, ...]  # More specs, numbered last.
    only_in_boxes: bool  # The domain is the union of the specs' boxes.
    # For some inputs, ends of boxes that the boxes leave out. Proofs cover them anyway, but no
    # witness has such a value.
    open_ends: Mapping[str, frozenset[Decimal]] = field(compare=False)

    def __init__(
        self,
        inputs: BoxLike,
        outputs: str | Iterable[str],
        specs: Iterable[Spec],
        *,
        assume: ClaimsLike | Iterable[Claim] = (),
        loops: Iterable[Plant | Spec] = (),
        tables: Iterable[Spec] = (),
        only_in_boxes: bool = False,
        open_ends: Mapping[str, frozenset[Decimal]] | None = None,
    ) -> None:
        vars(self).update(
            tables=tuple(tables), only_in_boxes=only_in_boxes, open_ends=open_ends or {}
        )
        with place("inputs"):
            domain = as_box(inputs, of_domain=True)
        vars(self).update(inputs=domain, outputs=as_names("outputs", outputs))
        if not as_names("inputs", domain) or not self.outputs:
            raise InputError("at least one input and one output are needed")
        fitter = Fitter(domain, self.outputs)
        vars(self).update(assume=fitter.fit_domain(as_assumptions(assume)))
        fitted = []
        for position, spec in enumerate(specs):
            with place(label(position, getattr(spec, "name", ""))):
                fitted.append(fitter.fit(spec))
        with place("loop"):
            vars(self).update(specs=tuple(fitted), loops=tuple(map(self._as_loop, loops)))
        if not self.every:
            raise InputError("there is no spec, so there is nothing to prove")

    def _as_loop(self, given: Plant | Spec) -> Spec:
        self.confirm_controller()
        if isinstance(given, Spec) and given.loop:
            return given
        if not (isinstance(given, Plant) and given.discrete):
            raise InputError("only a plant in discrete steps, with [next], can be a spec")
        names = {"inputs": list(self.inputs), "outputs": self.outputs}
        given.confirm_fit(len(self.inputs), len(self.outputs), names)
        return Loop(given.discrete)

    def confirm_controller(self) -> None:
        """That a plant's numbers can be its inputs."""
        if whole := [name for name, side in self.inputs.items() if side.integer]:
            raise InputError(
                f"a controller can have no integer input, and {shown(whole[0])} is one: a plant's "
                "states are real numbers"
            )
        if self.only_in_boxes or self.assume or self.tables:
            raise InputError("the domain of a controller must be one box, with no assumptions")

    @staticmethod
    def as_accepted(
        inputs: Box,
        outputs: Iterable[str],
        specs: Iterable[Spec],
        tables: Iterable[Spec],
        only_in_boxes: bool,
        assume: Iterable[Claim] = (),
    ) -> "SpecSet":
        """Specs that the runtime has read, just as they are. It accepts forms that the constructor
        would refuse or rewrite."""
        made, specs = object.__new__(SpecSet), list(specs)
        vars(made).update(inputs=inputs, outputs=tuple(outputs), tables=tuple(tables))
        vars(made).update(specs=tuple(each for each in specs if not each.loop))
        vars(made).update(loops=tuple(each for each in specs if each.loop))
        vars(made).update(only_in_boxes=only_in_boxes, open_ends={}, assume=tuple(assume))
        return made

    def label(self, position: int) -> str:
        return label(position, self.name(position))

    def name(self, position: int) -> str:
        return self.at(position).name

    def at(self, position: int) -> Spec:
        plain = len(self.specs)
        return self.specs[position] if position < plain else self.every[position]

    @property
    def every(self) -> tuple[Spec, ...]:
        return (*self.specs, *self.loops, *self.tables)

    def refuse_balls(self) -> None:
        """For a network that is not binary."""
        for position, spec in enumerate(self.specs):
            if spec.ball:
                why = 'only a binary network takes an L2 ball; any takes norm = "linf"'
                raise InputError(f"{self.label(position)}: {why}")

    def refuse_two_networks(self) -> None:
        if any(spec.of_two_networks for spec in self.specs):
            raise InputError("the spec is about two different networks, so it can only be verified")

    def ignored_inputs(self) -> Flags:
        """Those that must not matter at all. Only a model that does not read them is proved so."""
        exact = (s.moves for s in self.specs if s.steadiness and not s.steadiness.at_most)
        return np.isin(list(self.inputs), [name for moves in exact for name in moves])

    def reachability_only(self) -> tuple[Spec, ...]:
        """For a binary network."""
        for position, spec in enumerate((*self.specs, *self.loops)):
            if not spec.is_plain or self.relates(spec):
                what = "only reachability" + ", on outputs and with no assumptions" * spec.is_plain
                raise InputError(f"{self.label(position)}: a binary network takes {what}")
        return self.specs

    def box(self, when: Box) -> Box:
        """The range of every input under `when`."""
        return {**self.inputs, **when}

    def clauses(self, spec: Spec, box: int = 0) -> tuple[Clause, ...]:
        return spec.clauses(self.outputs, box)

    def is_input(self, key: str) -> bool:
        """Of a term in a claim."""
        return key.removesuffix(SECOND) not in self.outputs

    def names_inputs(self, spec: Spec) -> bool:
        outputs = set(self.outputs)
        keys = (key for clause in spec.then for claim in clause for key in claim.terms)
        return any(key.removesuffix(SECOND) not in outputs for key in keys)

    def assumed(self, spec: Spec) -> tuple[Claim, ...]:
        """The domain's assumptions and the spec's, of each run that they are about."""
        moves, either = spec.moves, (*self.assume, *(spec.assume if spec.fall else ()))
        again = (claim.of_second_run() for claim in either if claim.terms.keys() & moves.keys())
        return (*self.assume, *spec.assume, *again)

    def relates(self, spec: Spec) -> bool:
        """Whether it is about more than a box and the outputs of one run, or a plain order."""
        if self.assume or spec.assume or (spec.runs == 2 and not spec.order):
            return True
        return self.names_inputs(spec)

    def only(self, *specs: Spec, tables: Iterable[Spec] = ()) -> "SpecSet":
        """The same domain, as one box, with other specs that fit it."""
        made = SpecSet.as_accepted(self.inputs, self.outputs, specs, tables, False, self.assume)
        vars(made).update(open_ends=self.open_ends)
        return made
