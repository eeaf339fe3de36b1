"""The demo, step by step: `python -m examples.cardinality WORK_FOLDER`.

It needs `ouroboros` and `cmake` on the PATH. A step that does not come out as told ends it.
"""

import argparse
import csv
import math
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from examples.cardinality import homes, ordinary
from examples.cardinality.homes import Query
from ouroboros import Model, Monotonicity, Network, SpecSet, Task, load, load_task
from ouroboros.graph.integers import AnyNetwork
from ouroboros.installation import prefix
from ouroboros.verify import verify

HERE = Path(__file__).resolve().parent
C_PROGRAM = HERE.parents[1] / "integrations" / "cardinality"
HOMES = 50_000
QUERIES = 8_000

Counted = Sequence[tuple[Query, int]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.cardinality")
    parser.add_argument("work", type=Path, help="the folder for the files that the demo makes")
    work = parser.parse_args().work
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    Path("homes.db").unlink(missing_ok=True)
    task = load_task(shutil.copy(HERE / "task.toml", "task.toml"))

    with closing(sqlite3.connect("homes.db")) as database:
        heading("1. Count range queries on a table in SQLite")
        counted = count_queries(database)
        first_held_out = len(counted) - math.ceil(task.holdout * len(counted))
        training, held_out = counted[:first_held_out], counted[first_held_out:]

        heading("2. Train an estimator until it is proved that wider queries match more")
        run("ouroboros", "train", "task.toml", "-o", "homes.ouro")

        heading("3. Check the bundle, trusting neither the trainer nor the verifier")
        run("ouroboros", "check", "homes.ouro", "--require", "task.toml")
        run("ouroboros", "inspect", "homes.ouro")

        heading("4. Run it in a C program, which checks the proof again as it loads")
        proved = load("homes.ouro", require=task.specs)
        estimate_in_c(proved, held_out)

        heading("5. Train the same network the ordinary way, and verify the same spec")
        plain = train_ordinarily(task, training, held_out)
        show_counterexample(database, plain, proved)
    print(f"\nThe files are in {work}.")


def count_queries(database: sqlite3.Connection) -> Counted:
    random = np.random.default_rng(0)
    homes.fill(database, HOMES, random)
    queries = homes.random_queries(QUERIES, random)
    counted = [(query, homes.count(database, query)) for query in queries]
    write_queries("queries.csv", counted)
    print(f"homes.db holds {HOMES:,} homes: most are small, and price follows area.")
    print(f"queries.csv holds {QUERIES:,} queries on area and price, with their true counts.")
    return counted


def estimate_in_c(proved: Model, held_out: Counted) -> None:
    installed = f"-DOURO_PREFIX={prefix()}"  # Without this, it builds the runtime too.
    run("cmake", "-S", os.path.relpath(C_PROGRAM), "-B", "c", installed, output="configure.log")
    run("cmake", "--build", "c", output="build.log")
    run("ouroboros", "inspect", "--spec", "homes.ouro", output="required.json")
    write_queries("held_out.csv", held_out)
    run("c/cardinality", "homes.ouro", "required.json", "held_out.csv", output="estimates.csv")

    printed = Path("estimates.csv").read_text().split()[1:]
    queries, counts = zip(*held_out, strict=True)
    if printed != [f"{rows:.9g}" for rows in estimates(proved.network, queries)]:
        sys.exit("The C program and Python disagree.")
    in_c = [float(rows) for rows in printed]
    print_table(queries[:4], {"SQLite": counts, "estimate": in_c})
    print(f"All {len(in_c):,} held-out estimates equal Python's, and {accuracy(in_c, counts)}")


def train_ordinarily(task: Task, training: Counted, held_out: Counted) -> Network:
    queries, counts = zip(*training, strict=True)
    plain = ordinary.fit(queries, np.log(np.maximum(counts, 1)), task.widths, task.first_steps)
    queries, counts = zip(*held_out, strict=True)
    print(f"Of its held-out estimates, {accuracy(estimates(plain, queries), counts)}")
    return plain


def show_counterexample(database: sqlite3.Connection, plain: Network, proved: Model) -> None:
    verdict = verify(plain, proved.specs).verdict
    if verdict != "violated":
        sys.exit(f"The ordinary network should break the spec, but the verdict is {verdict}.")

    def telling(pair: Sequence[Query]) -> tuple[bool, float]:
        narrow, wide = estimates(plain, pair)
        return homes.count(database, pair[0]) >= 100, narrow / wide

    # The first counterexample may be a query that nobody asks, such as one with low > high. So look
    # among the queries that match some real home, and show the worst fall on 100 rows or more.
    boxes = [homes.queries_matching(*home) for home in homes.first(database, 100)]
    pairs = [pair for box in boxes for pair in counterexamples(plain, proved.specs, box)]
    if not pairs:
        sys.exit("The ordinary network breaks the spec, but not on queries that match these homes.")
    pair = max(pairs, key=telling)
    columns: dict[str, Sequence[float]] = {
        "SQLite": [homes.count(database, query) for query in pair],
        "ordinary": estimates(plain, pair),
        "proved": estimates(proved.network, pair),
    }
    print("violated: the second query contains the first, yet gets a smaller estimate.")
    print_table(pair, columns)

    slack = math.exp(monotonicity(proved.specs).tolerance or 0)
    falling = [name for name, (narrow, wide) in columns.items() if narrow > wide * slack]
    if falling != ["ordinary"]:
        sys.exit(f"Only the ordinary estimate should fall, but these do: {falling}.")
    print(f"The proved estimate cannot fall by more than {1 - 1 / slack:.0%}, for any such pair.")


def counterexamples(
    network: Network, specs: SpecSet, box: Mapping[str, tuple[int, int]]
) -> list[list[Query]]:
    """Pairs of a query and a wider one, both in the box, on which the network breaks the spec."""
    whole = monotonicity(specs)
    part = Monotonicity(
        whole.output,
        increasing=whole.increasing,
        decreasing=whole.decreasing,
        tolerance=whole.tolerance,
        when=box,
    )
    (finding,) = verify(network, SpecSet(specs.inputs, specs.outputs, [part])).findings
    return [[Query(*map(int, row)) for row in pair.inputs] for pair in finding.counterexamples]


def monotonicity(specs: SpecSet) -> Monotonicity:
    return next(spec for spec in specs.specs if isinstance(spec, Monotonicity))


def estimates(network: AnyNetwork, queries: Sequence[Query]) -> list[float]:
    return [math.exp(log_rows) for log_rows in network(queries)[:, 0]]


def accuracy(estimated: ArrayLike, counts: ArrayLike) -> str:
    """The q-error: the factor by which an estimate is off, in either direction."""
    ratio = np.asarray(estimated) / np.maximum(counts, 1)
    q_error = np.quantile(np.maximum(ratio, 1 / ratio), 0.95)
    return f"95% are within a factor of {q_error:.2f} of the count."


def write_queries(path: str, counted: Counted) -> None:
    with Path(path).open("w", newline="") as file:
        rows = [(*query, count) for query, count in counted]
        csv.writer(file).writerows([(*Query._fields, "rows"), *rows])


def run(*command: str, output: str | None = None) -> None:
    """Shows a command and runs it. Its standard output goes to the file `output`, if given."""
    print(f"$ {shlex.join(command)}" + (f" > {output}" if output else ""), flush=True)
    if shutil.which(command[0]) is None:
        sys.exit(f"{command[0]} is not on the PATH; `make demo` sets it up.")
    done = subprocess.run(command, stdout=subprocess.PIPE if output else None, text=True)
    if output:
        Path(output).write_text(done.stdout)
    if done.returncode:
        sys.exit(f"{done.stdout or ''}{command[0]} failed with status {done.returncode}.")


def heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}", flush=True)


def print_table(queries: Sequence[Query], columns: Mapping[str, Sequence[float]]) -> None:
    print("\n" + " " * (4 + len(str(queries[0]))) + "".join(f"{name:>11}" for name in columns))
    for k, query in enumerate(queries):
        print(f"    {query}" + "".join(f"{spell(rows[k]):>11}" for rows in columns.values()))
    print()


def spell(rows: float) -> str:
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"


if __name__ == "__main__":
    main()
