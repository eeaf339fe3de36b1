"""The collector and the recipe. tests/kernel has the module itself."""

from pathlib import Path

import numpy as np
import pytest

from ouroboros import InputError, load_spec
from ouroboros.cli import main
from ouroboros.recipes import collect_reads, linnos_task
from ouroboros.recipes.linnos import COLUMNS, FEATURES, SPEC_FILE, slow_threshold
from ouroboros.specs.text import to_text

KERNEL = Path(__file__).parents[2] / "integrations/linnos_kernel"


def test_the_tool_requires_what_the_recipe_proves():
    required = "".join((KERNEL / "tool/required.json").read_text().split("\n"))
    assert required == to_text(load_spec(SPEC_FILE))
    assert ",".join(FEATURES) in (KERNEL / "module/predictor.h").read_text()


def simulated(requests):
    """The target's own steps, event by event, for (start, end, is_read)."""
    events = sorted((time, k) for k, each in enumerate(requests) for time in each[:2])
    history, flying, seen, rows = [], 0, {}, []
    for time, k in events:
        start, end, is_read = requests[k]
        flying += 1 if time == start else -1
        if time == start:
            seen[k] = flying
            if is_read and len(history) >= 4:
                queues, latencies = zip(*history[-4:], strict=True)
                rows.append([*queues, flying, *latencies, end - start])
        elif is_read:
            history.append((seen[k], end - start))
    return rows


def test_two_jobs_replay_as_the_target_would_see_them(tmp_path):
    random = np.random.default_rng(0)
    ends = 1000 * np.sort(random.choice(2000, 500, replace=False))
    starts = ends - 1000 * random.integers(0, 30, 500) - np.arange(1, 501)
    requests = list(zip(starts, ends, random.random(500) < 0.8, strict=True))
    for job in (1, 2):
        lines = (
            f"{1_700_000_000_000 + end // 1000}, {1000 * (end - start)}, {int(not read)}, 4096, 0\n"
            for start, end, read in requests[job - 1 :: 2]
        )
        (tmp_path / f"disk_clat.{job}.log").write_text("".join(lines))
    assert collect_reads(tmp_path.iterdir()).tolist() == simulated(requests)


def test_reads_in_turn_stay_in_turn(tmp_path):
    random = np.random.default_rng(0)
    latencies = random.choice([60, 100, 200, 5000], 2000, p=[0.4, 0.4, 0.18, 0.02])
    ends = np.cumsum(latencies + random.integers(1, 20, 2000))
    lines = (
        f"{end // 1000}, {1000 * each}, 0, 4096, 8192, 0x0000\r\n"
        for end, each in zip(ends, latencies, strict=True)
    )
    text = "time, ns, dir, size, offset, priority\n" + "".join(lines)
    for name in ("a_lat.1.log", "a_clat.1.log"):
        (tmp_path / name).write_text(text)
    rows = collect_reads([tmp_path / "a_lat.1.log", f"{tmp_path}/./a_lat.1.log"])
    assert (rows[:, :5] == 1).all() and rows[:, 8].tolist() == latencies[3:-1].tolist()
    with pytest.raises(InputError, match="hold the same reads"):
        collect_reads(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a_lat.1.log", "500, 9000, 0, 0, 0\n", "log_avg_msec"),
        ("a_bw.1.log", "500, 9000, 0, 4096, 0\n", "holds no latencies"),
        ("a_lat.1.log", "5, 9000, 0, 4096, 0\n\n6, 90", "line 3 is not"),
        ("a_lat.1.log", "5, 9000, 0, 4096, 0\n6, -90, 0, 4096, 0", "line 2 is not"),
        ("a_lat.1.log", "5, 9000, 1, 4096, 0\n" * 9, "no read"),
        ("t.csv", ",".join(COLUMNS) + "\n1,1,1,1,1,5,5,5,5,0.25\n", "latency = 0.25"),
        ("a_lat.1.log", ", 9000, 0, 4096, 0\n6, 90, 0, 4096, 0", "line 1 is not"),
        ("a_lat.1.log", "5, 9000, 0, 4096, 0\n6, , 0, 1, 4096", "line 2 is not"),
        ("t.csv", "", "empty"),
    ],
)
def test_bad_logs(tmp_path, capsys, name, text, words):
    (tmp_path / name).write_text(text)
    assert main(["linnos", "collect", str(tmp_path / name), "-o", str(tmp_path / "rows")]) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "rows").exists()


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("", "0.37 0 81920 4096 1", "line 1 has 5 cells, but 10 columns are expected"),
        ("", "128166372003,hm,0,Read,81920,4096,1200", "line 1 has 7 cells"),
        ("time,offset,size,latency\n", "1,81920,4096,90", "line 2 has 4 cells"),
        ("a,b,c,d,e,f,g,h,i,latency\n", "1,2,3,4,5,6,7,8,9,10", "there is no column 'queue_4'"),
        ("", '{"jobs": []}', "it holds no numbers"),
    ],
)
def test_a_trace_of_another_form_is_told_what_is_expected(tmp_path, capsys, header, row, cause):
    (tmp_path / "t").write_text(header + f"{row}\n" * 200)
    assert main(["linnos", "train", str(tmp_path / "t"), "-o", str(tmp_path / "m.ouro")]) == 2
    said = capsys.readouterr().err
    assert cause in said and "ouro-linnos trace" in said and "fio --write_lat_log" in said


@pytest.mark.parametrize("above", ["", "My disk\n", ",".join(COLUMNS).upper() + "\n"])
def test_a_trace_needs_no_header(tmp_path, above):
    (tmp_path / "t").write_text(above + "1,2,3,4,5,6,7,8,9,10\n" * 3)
    assert collect_reads(tmp_path / "t").tolist() == [list(range(1, 11))] * 3


@pytest.mark.parametrize("slow", [30, 3000])
def test_the_threshold_falls_between_two_humps(slow):
    random = np.random.default_rng(0)
    humps = random.lognormal(np.log(90), 0.2, 10_000), random.lognormal(np.log(8000), 0.3, slow)
    assert humps[0].max() < slow_threshold(np.concatenate(humps).round()) < humps[1].min()


def test_the_task_clamps_as_the_kernel_does_and_refuses_what_cannot_teach():
    rows = np.tile([[1] * 9 + [100], [5000] * 5 + [10**7] * 5], (100, 1))
    assert linnos_task(rows).data[1].tolist() == [1024] * 5 + [500_000] * 4 + [10**7]
    assert linnos_task(rows, threshold=800).threshold == 800
    for given, options, words in [
        (rows[:9], {}, "at least 100"),
        (rows[::2], {}, "no slow tail"),
        (rows, {"threshold": 5}, "does not part"),
    ]:
        with pytest.raises(InputError, match=words):
            linnos_task(given, **options)


def test_the_command_prints_the_default_specs(capsys):
    assert main(["linnos", "spec"]) == 0 and capsys.readouterr().out == SPEC_FILE.read_text()
