"""report, and the option --report."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ouroboros.cli.output import say
from ouroboros.errors import InputError
from ouroboros.files import PathLike, confirm_writable

if TYPE_CHECKING:
    from ouroboros.train import Training
    from ouroboros.verify import Result


def run_report(arguments: Namespace) -> int:
    bundle = arguments.bundle
    confirm_writable(arguments.output, sources=[bundle, arguments.keys, arguments.require])
    if bundle.endswith(".checkpoint") or (
        not Path(bundle).exists() and Path(f"{bundle}.checkpoint").exists()
    ):
        raise InputError("that run made no bundle: go on with `train --resume --report FILE`")
    from ouroboros.cli.bundles import accepted

    found = accepted(arguments)
    from ouroboros.report import save_report  # Takes a second, so a bad bundle is refused first.

    save_report(found, arguments.output, title=Path(bundle).name)
    say(f"wrote {arguments.output}")
    return 0


def confirm_report_path(arguments: Namespace, sources: Iterable[PathLike | None]) -> None:
    if arguments.report is not None:
        confirm_writable(arguments.report, [*sources, arguments.output])


def report_run(arguments: Namespace, outcome: "Training | Result", about: str) -> None:
    if arguments.report is not None:
        from ouroboros.report import save_report

        save_report(outcome, arguments.report, title=Path(about).name)
        say(f"wrote {arguments.report}")
