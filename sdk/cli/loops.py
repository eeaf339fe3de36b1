"""verify-loop."""

import time
from argparse import Namespace

from ouroboros.bundles.model import Model
from ouroboros.cli.findings import missed, say_trajectory, trajectory_as_json
from ouroboros.cli.output import conclude, say
from ouroboros.errors import InputError
from ouroboros.files import confirm_writable
from ouroboros.formats.loop_file import files_of_loop, load_loop
from ouroboros.graph.source import CONVERTED
from ouroboros.verify.loops.search import verify_loop
from ouroboros.verify.polyzono.refinement import Refinement
from ouroboros.verify.verifier import deadline_after


def run_verify_loop(arguments: Namespace) -> int:
    deadline = deadline_after(arguments.timeout)
    if arguments.plot is not None:
        from ouroboros.report.loop_plot import confirm_plottable, save_plot

        confirm_plottable(arguments.plot)
    loop, sources = load_loop(arguments.loop), files_of_loop(arguments.loop)
    if arguments.plot is not None:
        confirm_writable(arguments.plot, [*sources, arguments.output])
    if arguments.output is not None:
        if not loop.discrete:
            raise InputError(
                "only a plant in discrete steps, with [next], has a certificate: leave out -o"
            )
        # A bundle may be written over, since it keeps all that it proves now.
        confirm_writable(
            arguments.output, sources[: 1 if isinstance(loop.controller, Model) else None]
        )
    result = verify_loop(
        loop,
        arithmetic=arguments.arithmetic or "float32",
        timeout=max(deadline - time.monotonic(), 1e-9),
        refinement=Refinement(arguments.heuristic, arguments.refine, arguments.generators),
        convert=arguments.convert,
    )
    message = result.reason
    more: dict[str, object] = {"certified": result.model is not None, "converted": result.converted}
    if result.verdict == "proved":
        message = "every trajectory meets the goals; the checker cannot replay such a proof"
        if result.model:
            say(f"the proof is {result.reason}")
            message = "every trajectory meets the goals, and the checker accepted the proof"
        elif loop.disturbances:
            say("the proof takes each disturbance to be constant within a period")
        if arguments.arithmetic == "real":
            say("the proof is over the real numbers, and does not cover the controller's rounding")
    if result.model and arguments.output is not None:
        result.model.save(arguments.output)
        message += f"; wrote {arguments.output}"
    if arguments.plot is not None:
        save_plot(loop, result, arguments.plot)
        say(f"wrote {arguments.plot}")
    if found := result.counterexample:
        say_trajectory(loop.initial, found)
        message = missed(found)
        more["counterexample"] = trajectory_as_json(loop.initial, loop.disturbances, found)
    return conclude(
        arguments.json, result.verdict, message + f"; {CONVERTED}" * result.converted, more
    )
