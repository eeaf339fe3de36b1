"""The `ouroboros` command."""

from ouroboros.cli.running import main, program

__all__ = ["main", "program"]
