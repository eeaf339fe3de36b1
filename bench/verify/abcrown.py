"""The command that runs an installation of alpha-beta-CROWN with its own settings for a suite."""

import os
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from bench.common import Skipped
from bench.verify.suites import Instance

# Under its exp_configs folder. It gets its default settings for a suite that has none.
CONFIGURATIONS = {
    "easy": None,
    "acasxu": "vnncomp21/acasxu.yaml",
    "tll": "vnncomp23/tllVerifyBench.yaml",
    "reach_prob_density": "vnncomp22/reach_probability.yaml",
    "cora_mnist": "vnncomp25/cora.yaml",
    "safenlp": "vnncomp24/safenlp.yaml",
    "eran": "vnncomp21/eran_mlp.yaml",
    "oval21": "vnncomp22/oval22.yaml",
    "nn4sys_pensieve": "vnncomp23/nn4sys.yaml",
    "nn4sys_mscn": "vnncomp23/nn4sys.yaml",
    "collins_rul": "vnncomp23/collins-rul-cnn.yaml",
    "linearizenn": "vnncomp24/linearizenn.yaml",
}
_GCAS = "vnncomp22/reach_probability_gcas.yaml"


def command(folder: Path, instance: Instance, model: Path, spec: Path, result: Path) -> list[str]:
    program = folder.absolute() / "complete_verifier" / "abcrown.py"
    if not program.exists():
        raise Skipped(f"{program} is missing; set ABCROWN to a checkout of alpha-beta-CROWN")
    name = _GCAS if instance.model.name.startswith("gcas") else CONFIGURATIONS[instance.suite]
    text = (program.parent / "exp_configs" / name).read_text() if name else "{}"
    settings = result.with_name("settings.yaml")
    settings.write_text(yaml.safe_dump(_for_the_cpu(yaml.safe_load(text), instance.threads)))
    words = [os.environ.get("ABCROWN_PYTHON", "python3"), program, "--config", settings]
    words += ["--onnx_path", model, "--vnnlib_path", spec, "--results_file", result]
    return [*map(str, words), "--timeout", str(instance.timeout)]


def _for_the_cpu(settings: dict[str, Any], threads: int) -> dict[str, Any]:
    """Changes only what needs a GPU, more cores, CPLEX, or a full licence of Gurobi."""
    general, solver = settings.setdefault("general", {}), settings.setdefault("solver", {})
    general |= {"device": "cpu", "csv_name": None, "root_path": ""}
    settings.pop("data", None)  # The rows of that list of instances.
    solver["auto_enlarge_batch_size"] = False  # It asks CUDA how much memory is free.
    solver.setdefault("mip", {})["parallel_solvers"] = threads
    if general.get("complete_verifier") == "bab-refine":
        general["complete_verifier"] = "bab"
    if settings.get("bab", {}).get("cut", {}).get("cplex_cuts"):
        del settings["bab"]["cut"]
    return settings
