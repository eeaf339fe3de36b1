"""export."""

import warnings
from argparse import Namespace

from ouroboros.bundles.model import load
from ouroboros.cli.given import bundle
from ouroboros.cli.output import say
from ouroboros.files import confirm_writable
from ouroboros.formats.networks import proof_lost, save_network


def run_export(arguments: Namespace) -> int:
    paths = [arguments.output]
    if arguments.to == "c":
        from ouroboros.formats.c import c_paths

        paths = list(c_paths(arguments.output))
    for path in paths:
        confirm_writable(path, sources=[arguments.bundle])
    model = load(
        bundle(arguments), allow_real=arguments.allow_real, work_limit=arguments.work_limit
    )
    with warnings.catch_warnings(action="ignore"):  # It is said below.
        save_network(model, arguments.output, arguments.to)
    if arguments.to == "c":
        say(f"the checker accepted the proof; wrote {paths[0]} and {paths[1]}")
    else:
        say(f"wrote {arguments.output}; it holds the network, but not the proof or the input guard")
        if lost := proof_lost(model, arguments.to):
            say(f"warning: {lost}")
    return 0
