"""The package installs from a wheel or a git URL, and runs outside the checkout without torch.

These tests build the package twice, and need a package index. With ccache, the second build
compiles little.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from ouroboros import Layer, Network, load_spec
from ouroboros.verify import verify

ROOT = Path(__file__).resolve().parents[2]
UNOPTIMISED = "cmake.build-type=None"  # Compiles in about half of the time.
TASK = """\
outputs = ["y"]

[inputs]
a = [0, 1]
b = [0, 1]

[data]
path = "rows.csv"
target = "y"

[[spec]]
kind = "reachability"
then = ["y <= {most}"]
"""
DISTANCE = Network([Layer([[1, -1], [-1, 1]], [0, 0], "relu"), Layer([[1, 1]], [0])])  # |a - b|


def run(*command: object, cwd: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@dataclass(frozen=True)
class Installed:
    """A folder with a fresh environment, and some files to try it on."""

    folder: Path

    def python(self, code: str) -> str:
        return run(self.folder / "env/bin/python", "-c", code, cwd=self.folder).stdout.strip()

    def ouroboros(self, words: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        program = self.folder / "env/bin/ouroboros"
        return run(program, *words.split(), cwd=self.folder, status=status)


@pytest.fixture(scope="module", autouse=True)
def shared_objects(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Each build has its own temporary folder, so only relative paths are the same in both."""
    with pytest.MonkeyPatch.context() as patch:
        if shutil.which("ccache"):
            patch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
            patch.setenv("CCACHE_DIR", str(tmp_path_factory.mktemp("ccache")))
            patch.setenv("CCACHE_BASEDIR", tempfile.gettempdir())
            patch.setenv("SKBUILD_BUILD_DIR", "build")
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """`build` makes an sdist and then the wheel from that, so a file missing from it shows."""
    dist = tmp_path_factory.mktemp("dist")
    options = ["--no-isolation", "--outdir", dist, "--config-setting", UNOPTIMISED]
    run(sys.executable, "-m", "build", *options, ROOT, cwd=dist)
    assert len(list(dist.glob("*.tar.gz"))) == 1
    (built,) = dist.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def git_url() -> str:
    """It gives the last commit, without the changes in the working tree."""
    if not (ROOT / ".git").exists() or shutil.which("git") is None:
        pytest.skip("installing from a git URL needs git, and a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def installed(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Installed:
    source = request.getfixturevalue(request.param)
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python"]
    options = ["--no-compile", "-c", ROOT / "constraints.txt", "--config-settings", UNOPTIMISED]
    run(*pip, "install", *options, source, cwd=folder)

    for name, most in {"task": 1.5, "stronger": 1.1, "false": 0.5}.items():
        (folder / f"{name}.toml").write_text(TASK.format(most=most))
    (folder / "rows.csv").write_text("b,a,y\n0.25,1,0.75\n0.5,0.375,0.125\n")
    model = verify(DISTANCE, load_spec(folder / "task.toml")).model
    assert model is not None
    model.save(folder / "m.ouro")
    return Installed(folder)


def test_the_wheel_holds_every_module_and_no_native_source(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    sdk = ROOT / "sdk"
    wanted = [*sdk.rglob("*.py"), *sdk.rglob("*.pyi"), sdk / "py.typed"]
    assert {f"ouroboros/{path.relative_to(sdk).as_posix()}" for path in wanted} <= names
    assert not [name for name in names if name.endswith((".cpp", ".pyc"))]


def test_the_environment_has_its_own_package_and_no_torch(installed):
    module = Path(installed.python("import ouroboros; print(ouroboros.__file__)"))
    assert module.resolve().is_relative_to(installed.folder.resolve())
    assert installed.python("import importlib.util as u; print(u.find_spec('torch'))") == "None"


@pytest.mark.parametrize("options", ["", "--static"])
def test_flags_build_a_c_host(installed, options):
    flags = shlex.split(installed.ouroboros(f"flags {options}").stdout)
    assert Path(flags[0].removeprefix("-I")).is_relative_to(installed.folder.resolve())
    run("cc", ROOT / "tests/hosts/outside/host.c", *flags, "-o", "host", cwd=installed.folder)
    printed = run("./host", "m.ouro", "task.toml", "m.ouro", cwd=installed.folder).stdout
    assert printed == "kept 0\nreplaced 0\n"


def test_check(installed):
    accepted = installed.ouroboros("check m.ouro --require task.toml --json")
    assert json.loads(accepted.stdout)["verdict"] == "accepted"
    rejected = installed.ouroboros("check m.ouro --require stronger.toml --json", status=1)
    assert json.loads(rejected.stdout)["verdict"] == "rejected"


def test_inspect(installed):
    assert "y <= 1.5" in installed.ouroboros("inspect m.ouro").stdout


def test_predict(installed):
    assert installed.ouroboros("predict m.ouro rows.csv").stdout.split() == ["y", "0.75", "0.125"]


def test_verify_proves_a_true_spec(installed):
    installed.ouroboros("verify m.ouro stronger.toml -o stronger.ouro")
    installed.ouroboros("check stronger.ouro --require stronger.toml")


def test_verify_refutes_a_false_spec(installed):
    result = json.loads(installed.ouroboros("verify m.ouro false.toml --json", status=1).stdout)
    ((a, b),) = result["counterexample"]["inputs"]
    assert abs(a - b) > 0.5


def test_train_says_that_it_needs_the_extra(installed):
    message = installed.ouroboros("train task.toml -o new.ouro", status=2).stderr
    assert "torch" in message and "extra" in message and "Traceback" not in message
    assert not (installed.folder / "new.ouro").exists()
