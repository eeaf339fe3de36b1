"""Changes a trained model until its specs are proved, near its old answers. It needs torch, from
the extra `train`, unless they hold already."""

from ouroboros.repair.changes import Change, Moves
from ouroboros.repair.loop import Repair, Round, repair

__all__ = ["Change", "Moves", "Repair", "Round", "repair"]
