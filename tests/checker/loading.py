"""Loads a file in this process and, where there is one, in a sanitized build too."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import ouroboros
from ouroboros.specs.text import to_text

STATUSES = {
    0: "accepted",
    1: "argument",
    4: "format",
    5: "version",
    6: "digest",
    7: "limit",
    8: "proof",
    9: "requirement",
    10: "arithmetic",
}


class Verdict(NamedTuple):
    status: str
    message: str = ""
    model: ouroboros.Model | None = None


class SanitizedLoader:
    """One `load_each` process for many files. A sanitizer's report fails the test that caused it,
    and a leak fails `stop`."""

    def __init__(self, program: Path, folder: Path) -> None:
        self._program, self._folder = program, folder
        self._process = None

    def status(self, file: bytes, require: str | None = None, keys=None, **numbers: int) -> str:
        """`keys` are an index's, or the rows of a filter."""
        fields = [self._write("bundle", file)]
        if keys is not None:
            kind = "index" if keys.ndim == 1 else "filter"
            fields.append(f"{kind}={self._write('keys', keys.tobytes())}")
        if require is not None:
            fields.append("require=" + self._write("required", require.encode()))
        fields += [f"{key}={value:d}" for key, value in numbers.items()]
        if self._process is None:
            with (self._folder / "report").open("wb") as report:
                self._process = subprocess.Popen(
                    [self._program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=report
                )
        self._process.stdin.write("\t".join(fields).encode() + b"\n")
        self._process.stdin.flush()
        answer = self._process.stdout.readline()
        if not answer:
            self.stop()
        return STATUSES[int(answer.split(b"\t")[0])]

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.communicate()
            report = (self._folder / "report").read_text(errors="replace")
            assert process.returncode == 0 and not report, report

    def _write(self, name: str, content: bytes) -> str:
        path = self._folder / name
        path.unlink(missing_ok=True)  # Overwriting makes some file systems wait for the disk.
        path.write_bytes(content)
        return str(path)


class Checker:
    """Options are `require`, `allow_real` and `work_limit`, as for `ouroboros.load`; or `keys`,
    for an index or a filter."""

    def __init__(self, sanitized: SanitizedLoader | None) -> None:
        self._sanitized = sanitized

    def verdict(self, file: bytes, **options) -> Verdict:
        if isinstance(options.get("require"), ouroboros.SpecSet):
            options["require"] = to_text(options["require"])
        second_opinion = self._sanitized and self._sanitized.status(file, **options)
        load = ouroboros.load
        if "keys" in options:
            load = ouroboros.load_index if options["keys"].ndim == 1 else ouroboros.load_filter
        try:
            verdict = Verdict("accepted", model=load(file, **options))
        except ouroboros.Rejected as rejection:
            verdict = Verdict(rejection.reason, str(rejection))
        except ouroboros.InputError as error:
            verdict = Verdict("argument", str(error))
        assert second_opinion in (None, verdict.status), (second_opinion, verdict)
        return verdict

    def accepts(self, file: bytes, **options) -> ouroboros.Model:
        verdict = self.verdict(file, **options)
        assert verdict.status == "accepted", verdict
        return verdict.model

    def rejects(self, file: bytes, status: str, words: str, **options) -> None:
        verdict = self.verdict(file, **options)
        assert verdict.status == status and words in verdict.message, verdict
