"""What the page says, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING
from typing import TYPE_CHECKING

from ouroboros.bundles.describe import (
    ARITHMETICS,
    domain_lines,
    heading,
    network_line,
    note_texts,
    percent,
    sentences,
    whole_of,
)
from ouroboros.bundles.filter import Filter
from ouroboros.bundles.index import Index
from ouroboros.bundles.model import Model, load
from ouroboros.bundles.writing import tensor_bytes
from ouroboros.errors import InputError
from ouroboros.files import PathLike, write_atomically
from ouroboros.graph.integers import AnyNetwork
from ouroboros.graph.source import CONVERTED
from ouroboros.report.course import course, quality
from ouroboros.report.input_curves import input_curves
from ouroboros.report.markup import Markup, aside, document, listed, table, tag
from ouroboros.report.pairs import pairs
from ouroboros.report.region_map import region_map
from ouroboros.report.slices import slices
from ouroboros.specs.names import shown
from ouroboros.specs.ranges import Range
from ouroboros.specs.spec_set import SpecSet
from ouroboros.verify.outcome import WORST_FIRST, Counterexample, Finding

if TYPE_CHECKING:
    from ouroboros.train import Training
    from ouroboros.verify import Result

_MOST_SPECS, _MOST_DRAWN, _MOST_WITNESSES, _MOST_COLUMNS = 40, 8, 5, 1000


def save_report(
    outcome: "Model | Index | Filter | Training | Result", path: PathLike, *, title: str = "Model"
) -> None:
    """Writes one HTML file, atomically. A `Training` or a `Result` may have any verdict."""
    if isinstance(outcome, Index | Filter):
        body = _structure(outcome, title)
    elif isinstance(outcome, Model):
        body = _Page.of(outcome).parts(title)
    elif not hasattr(outcome, "findings"):
        raise InputError(f"a report is on a bundle or on a run, not on {type(outcome)}")
    else:
        about = outcome.specs, outcome.network, outcome.arithmetic, getattr(outcome, "notes", {})
        page = _Page(outcome.verdict, *about, outcome.findings)
        page = _Page.of(outcome.model) if outcome.model else page
        body = replace(page, converted=getattr(outcome, "converted", False)).parts(title)
    write_atomically(path, document(f"{title}: report", body))


def _badge(verdict: str) -> Markup:
    return tag("span", verdict, kind=verdict)


def _structure(found: Index | Filter, title: str) -> Iterator[Markup]:
    yield tag("h1", title, " ", _badge("proved" if found.keys_checked else "unknown"))
    what, claims, *_ = found.describe().split("\n\n")
    yield tag("p", what)
    lines = claims.splitlines()
    yield tag("h2", "What is guaranteed")
    yield listed(
        [line for line in lines if line.startswith("Proved")] or ["Nothing, without keys."]
    )
    yield tag("h2", "What is not")
    rest = [line for line in lines if not line.startswith("Proved")]
    yield listed([*rest, "Anything about another set of keys."])
    if isinstance(found, Filter) and found.learned and not found._sampled():
        yield tag("h2", "The network, which passes a query above 0")
        yield from _Page.of(load(tensor_bytes(bytes(found), "model"))).pictures(0)
    yield from _stated(found.notes, found.digest)


def _stated(notes: Mapping[str, object], digest: str) -> Iterator[Markup]:
    if rows := note_texts(notes):
        yield tag("h2", "Stated by its maker, and not checked")
        yield table([], rows[:_MOST_SPECS])
    if digest:
        yield aside(f"The bundle's digest: {digest}")


@dataclass(frozen=True, eq=False)
class _Page:
    verdict: str
    specs: SpecSet
    network: AnyNetwork
    arithmetic: str
    notes: Mapping[str, object]
    findings: Sequence[Finding]
    model: Model | None = None
    converted: bool = False

    @staticmethod
    def of(model: Model) -> "_Page":
        findings = [Finding("proved", 1.0)] * len(model.served.every)
        about = model.served, model.network, model.arithmetic, model.notes
        return _Page("proved", *about, findings, model)

    def parts(self, title: str) -> Iterator[Markup]:
        order = sorted(
            range(len(self.findings)), key=lambda k: WORST_FIRST.index(self.findings[k].verdict)
        )
        yield tag("h1", title, " ", _badge(self.verdict))
        yield tag("p", network_line(self.network), " ", self._summary())
        if self.converted:
            yield tag("p", tag("strong", f"With --convert, {CONVERTED}."))
        yield tag("h2", "What is guaranteed" if self.model else "What was asked")
        for rank, position in enumerate(order[:_MOST_SPECS]):
            yield from self._spec(position)
            if rank < _MOST_DRAWN:
                yield from self.pictures(position)
        if len(order) > _MOST_SPECS:
            yield aside(f"There are {len(order) - _MOST_SPECS:,} more specs.")
        if self.model:
            yield tag("h2", "What is not")
            yield listed(self._limits())
        yield tag("h2", "The domain")
        yield listed(map(str.strip, domain_lines(self.specs, self.network)))
        if curves := input_curves(self.network, self.specs):
            yield tag("h2", "What each input does")
            yield from curves
        yield tag("h2", "Quality")
        yield from quality(self.notes)
        if steps := [*course(self.notes), *self._certificate()]:
            yield tag("h2", "Training and verification")
            yield from steps
        yield from _stated(self.notes, self.model.digest if self.model else "")

    def _summary(self) -> str:
        if self.model:
            return f"The checker accepted its proof. {ARITHMETICS[self.arithmetic]}"
        if self.verdict == "proved":
            return "Every spec holds, but the proof has no certificate, and so there is no bundle."
        return "This run made no bundle, so nothing is guaranteed."

    def _spec(self, position: int) -> Iterator[Markup]:
        finding = self.findings[position]
        name = heading(self.specs, position)
        yield tag("h3", name, " ", *[] if self.model else [_badge(finding.verdict)])
        proved = self.model.found[position] if self.model and self.model.found else None
        said = sentences(self.specs, position, proved)
        if self.specs.at(position).loop:
            run = finding.trajectory
            missed = [f"A trajectory misses {run.goal} at t = {run.times[-1]:.6g}."] if run else []
            yield listed([*map(str.strip, said), *missed, *filter(None, [finding.reason])])
            return
        yield tag("p", " ".join(said))
        if finding.verdict != "proved":
            whole = whole_of(self.specs, position)
            found = f"By the search, not checked, it holds on {percent(finding.share)} of {whole}"
            if finding.share_at_most is not None:
                found += f", and on at most {percent(finding.share_at_most, ROUND_CEILING)}"
            yield tag("p", "; ".join(filter(None, [found, finding.reason])) + ".")
        if finding.counterexamples:
            yield self._witnesses(finding.counterexamples[:_MOST_WITNESSES])

    def _witnesses(self, found: Sequence[Counterexample]) -> Markup:
        names = [*list(self.specs.inputs)[:_MOST_COLUMNS], *self.specs.outputs[:_MOST_COLUMNS]]
        rows = [
            [
                f"{number}{'ab'[k] * (len(each.inputs) > 1)}",
                *map(Range.spelled, self.specs.inputs.values(), inputs),
                *map(repr, outputs),
            ]
            for number, each in enumerate(found, 1)
            for k, (inputs, outputs) in enumerate(
                zip(
                    each.inputs[:, :_MOST_COLUMNS].tolist(),
                    each.outputs[:, :_MOST_COLUMNS].tolist(),
                    strict=True,
                )
            )
        ]
        return table(["Counterexample", *map(shown, names)], rows)

    def pictures(self, position: int) -> Iterator[Markup]:
        spec, finding = self.specs.at(position), self.findings[position]
        if spec.loop:
            return
        witness = next(iter(finding.counterexamples), None)
        draw = pairs if spec.runs == 2 and not spec.order else slices
        yield from draw(self.network, self.specs, spec, witness)
        if spec.measure and not self.specs.relates(spec):
            yield from region_map(self.network, self.specs, self.arithmetic, spec)

    def _limits(self) -> Iterator[str]:
        yield "Accuracy. The model may be wrong wherever the specs allow it."
        yield "Inputs outside the domain. The runtime refuses them, or clamps them if asked."
        if self.arithmetic == "real":
            yield "A real run: the proof ignores rounding, and loading it needs an opt-in."
        if any(spec.order for spec in self.specs.specs):
            yield "The order of two outputs that are within a spec's tolerance of each other."
        if any(spec.assume for spec in self.specs.specs):
            yield "A spec, for inputs that break its own assumptions. The runtime answers those."
        if any(spec.measure for spec in self.specs.specs):
            yield "A probability spec at any one point, or for inputs of another distribution."
        if self.specs.loops:
            yield "The goals of a loop, if the real plant is not as its equations say."
        yield "Other runtimes, and a rounding mode other than the default."

    def _certificate(self) -> Iterator[Markup]:
        if self.model:
            sizes = {
                part: len(tensor_bytes(bytes(self.model), f"proof.{part}"))
                for part in ("nodes", "cuts", "hints")
            }
            yield tag(
                "p",
                f"The certificate makes {sizes['cuts'] // 8:,} cuts, with {sizes['hints'] // 4:,} "
                f"hints, in {sum(sizes.values()):,} bytes. The checker replays it at every load.",
            )
