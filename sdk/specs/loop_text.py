"""A discrete loop as equations for a reader, from the form that the checker reads."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from ouroboros.specs.claims import Clause
from ouroboros.specs.decimals import EXACT, spell
from ouroboros.specs.discrete import DiscreteLoop, Formula, StepGoal
from ouroboros.specs.names import quoted, shown

_LONGEST = 100  # A longer formula gets a name of its own, so that no text grows without bound.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # How tightly a text binds.


class Equations:
    """`outputs` are the controller's names for its own. `parts` define the names of long
    formulas."""

    def __init__(self, loop: DiscreteLoop, outputs: Sequence[str]) -> None:
        self._loop, self.parts = loop, list[str]()
        names = list(map(shown, [*loop.states, *loop.disturbances]))
        # No name of a user's has a bracket outside its backticks.
        self.outputs = [f"output({n})" if n in names else n for n in map(shown, outputs)]
        self._texts = [(name, _ATOM) for name in (*names, *self.outputs)]
        claims = (claim for goal in loop.goals for clause in goal.then for claim in clause)
        uses = Counter([*loop.next, *loop.inputs, *(k for each in loop.formulas for k in each.of)])
        uses.update(int(k) for claim in claims for k in claim.terms)
        for k, formula in enumerate(loop.formulas, loop.first_formula):
            text, binding = self._spelled(formula)
            if len(text) > _LONGEST and not (k in loop.next and uses[k] == 1):
                self.parts.append(f"part({len(self.parts) + 1}) = {text}")
                text, binding = f"part({len(self.parts)})", _ATOM
            self._texts.append((text, binding))

    def text(self, quantity: int, binding: int = _SUM) -> str:
        text, own = self._texts[quantity]
        return text if own >= binding else f"({text})"

    def _sum(self, terms: Sequence[tuple[int, Decimal]], plus: Decimal) -> str:
        parts = [
            (w, f"{spell(w.copy_abs())}*" * (w.copy_abs() != 1) + self.text(k, _PRODUCT))
            for k, w in terms
        ]
        parts += [(plus, spell(plus.copy_abs()))] * bool(plus or not parts)
        text = "".join(f" {'-' if weight < 0 else '+'} {part}" for weight, part in parts)
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def _spelled(self, formula: Formula) -> tuple[str, int]:
        op, of, first = formula.op, formula.of, self._loop.first_formula
        if op == "sum":
            text = self._sum(list(zip(of, formula.weights, strict=True)), formula.plus)
            if formula.over != 1:
                return f"({text})/{spell(formula.over)}", _SUM
            return text, _SUM if of or formula.plus < 0 else _ATOM
        if op == "product":
            return f"{self.text(of[0], _PRODUCT)}*{self.text(of[1], _PRODUCT)}", _PRODUCT
        if op == "power" and formula.exponent != Decimal("0.5"):
            return f"{self.text(of[0], _ATOM)}^{spell(formula.exponent)}", _POWER
        if op == "min" and of[0] >= first and self._loop.formulas[of[0] - first].op == "max":
            op, of = "clip", (*self._loop.formulas[of[0] - first].of, of[1])
        return f"{'sqrt' if op == 'power' else op}({', '.join(map(self.text, of))})", _ATOM

    def clause(self, clause: Clause) -> str:
        texts = []
        for claim in clause:
            terms = [(int(k), weight) for k, weight in claim.terms.items()]
            is_one = [weight for _, weight in terms] == [1]
            left = self.text(terms[0][0]) if is_one else self._sum(terms, Decimal(0))
            texts.append(f"{left} {claim.op} {spell(claim.bound)}")
        return " or ".join(texts)

    def goal(self, goal: StepGoal) -> str:
        first, last = (EXACT.multiply(k or 0, self._loop.period) for k in (goal.first, goal.last))
        if goal.last is None:
            when = (
                f"From step {goal.first:,} on, for ever"
                if goal.first
                else "At every step, for ever"
            )
        elif goal.first == goal.last:
            when = f"At step {goal.first:,}" + f" (t = {spell(first)})" * (first != goal.first)
        else:
            when = f"From step {goal.first:,} to {goal.last:,}"
            when += f" (t = {spell(first)} to {spell(last)})" * (last != goal.last)
        name = f", as {quoted(goal.name)}" * bool(goal.name)
        return f"{when}{name}: {'; and '.join(map(self.clause, goal.then))}."


def loop_sentences(loop: DiscreteLoop, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """Its goals, and all that they rest on."""
    own = Equations(loop, outputs)
    starts, pushes = (
        ", ".join(f"{shown(name)} in {side}" for name, side in box.items())
        for box in (loop.states, loop.disturbances)
    )
    reads = (f"{shown(name)} = {own.text(k)}" for name, k in zip(inputs, loop.inputs, strict=True))
    answers = ", ".join(own.outputs)
    following = zip(loop.states, loop.next, strict=True)
    last = loop.horizon - 1
    span = "for ever" if loop.is_endless else f"up to step {last:,}"
    return [
        *map(own.goal, loop.goals),
        *[f"The model's inputs stay in their ranges {span}."] * (loop.is_endless or last >= 0),
        "That assumes this of the plant, which the runtime cannot see:",
        f"  It starts with {starts}.",
        *[f"  At each step anew, it may have any {pushes}."] * bool(pushes),
        f"  At each step the model is given {', '.join(reads)}, and answers {answers}.",
        *(f"  next {shown(name)} = {own.text(k)}" for name, k in following),
        *(f"  {part}" for part in own.parts),
        f"  These equations are exact, and a step takes {spell(loop.period)}.",
    ]
