"""verify-loop."""

import time
from argparse import Namespace

from ouroboros.cli.output import conclude, say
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
        confirm_writable(arguments.plot, files_of_loop(arguments.loop))
    loop = load_loop(arguments.loop)
    result = verify_loop(
        loop,
        arithmetic=arguments.arithmetic or "float32",
        timeout=max(deadline - time.monotonic(), 1e-9),
        refinement=Refinement(arguments.heuristic, arguments.refine, arguments.generators),
        convert=arguments.convert,
    )
    if arguments.plot is not None:
        save_plot(loop, result, arguments.plot)
        say(f"wrote {arguments.plot}")
    message, more = result.reason, dict[str, object](certified=False, converted=result.converted)
    if result.verdict == "proved":
        message = "every trajectory meets the goals; the checker cannot replay such a proof"
        if loop.disturbances:
            say("the proof takes each disturbance to be constant within a period")
        if arguments.arithmetic == "real":
            say("the proof is over the real numbers, and does not cover the controller's rounding")
    if found := result.counterexample:
        for label, state in (("from", found.states[0]), ("to about", found.states[-1])):
            say(f"  {label} " + ", ".join(map("{} = {!r}".format, loop.initial, state.tolist())))
        message = f"a trajectory misses {found.goal} at t = {found.times[-1]:.6g}"
        more["counterexample"] = {
            "goal": found.goal,
            "times": found.times.tolist(),
            "states": dict(zip(loop.initial, found.states.T.tolist(), strict=True)),
            "disturbances": dict(
                zip(loop.disturbances, found.disturbances.T.tolist(), strict=True)
            ),
        }
    return conclude(
        arguments.json, result.verdict, message + f"; {CONVERTED}" * result.converted, more
    )
