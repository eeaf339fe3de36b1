"""Reads the command line."""

import argparse
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

from ouroboros.errors import InputError

_EXITS = "Exit status: 0 proved or accepted; 1 violated or rejected; 2 bad input; 3 unknown."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise InputError(message)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(importlib.import_module("importlib.metadata").version("ouroboros-nn"))
        parser.exit()


class _Unused:
    """Stands for the parser of a command that was not given, and takes any call."""

    def __getattr__(self, _: str) -> Callable[..., "_Unused"]:
        return lambda *_, **__: self


def _parser(given: str | None = None) -> argparse.ArgumentParser:
    """Building the parsers of all commands takes longer than many proofs do. So with a `given`
    command, the others are left out."""
    top = _Parser(
        prog="ouroboros",
        description="Neural networks that ship with a proof.",
        epilog=_EXITS,
        allow_abbrev=False,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    groups: dict[str, argparse._SubParsersAction[Any]] = {"": commands}

    def command(name: str, module: str, purpose: str) -> argparse.ArgumentParser:
        """A name of two words is inside the group of the first."""
        group, _, word = name.rpartition(" ")
        if given not in (None, group or word):
            return cast(argparse.ArgumentParser, _Unused())
        parser: argparse.ArgumentParser = groups[group].add_parser(
            word, help=purpose, description=purpose, epilog=_EXITS, allow_abbrev=False
        )
        parser.set_defaults(module=module, function=f"run_{re.sub('[ -]', '_', name)}")
        return parser

    def group(name: str, purpose: str) -> None:
        groups[name] = command(name, "", purpose).add_subparsers(required=True, metavar="COMMAND")

    init = command("init", "drafting", "Draft a task file from a table.")
    init.add_argument("data", metavar="DATA.csv")
    init.add_argument("--target", required=True, metavar="COLUMN", help="the column to learn")
    init.add_argument(
        "-o", "--output", metavar="TASK.toml", help="default: task.toml, if it is new"
    )

    train = command("train", "training", "Train a task until its specs are proved.")
    train.add_argument("task", metavar="TASK.toml")
    train.add_argument(
        "-o", "--output", required=True, metavar="M.ouro", help="the bundle to write"
    )
    train.add_argument("--start", metavar="OLD.ouro", help="go on from this bundle's weights")
    train.add_argument("--arithmetic", choices=["float32", "int"], default="float32")

    verify = command("verify", "verifying", "Prove a spec of a model, or find a counterexample.")
    verify.add_argument("model", metavar="MODEL", help="a .onnx, .nnet or .ouro file")
    verify.add_argument("spec", metavar="SPEC", help="a .toml or .vnnlib file")
    verify.add_argument("-o", "--output", metavar="M.ouro", help="write a bundle if it is proved")
    verify.add_argument(
        "--engine",
        default="auto",
        metavar="NAME",
        help="or inputs, neurons, polyzono; for a binary network, inputs, lp, sdp-plain, sdp, milp",
    )
    verify.add_argument("--threads", type=int, metavar="N", help="default: one for each core")
    verify.add_argument("--second", metavar="MODEL", help="for a VNN-LIB file with two networks")

    diff = command("diff", "comparing", "Say how two models differ, with a proved bound.")
    add = diff.add_argument
    add("old", metavar="OLD", help="a .ouro, .onnx or .nnet file")
    add("new", metavar="NEW")
    add("--at-most", metavar="D", help="prove that no output differs by more")
    add("--domain", metavar="SPEC", help="compare only in this file's domain")
    add("--convert", action="store_true", help="compare the float32 copies, and not the files")
    add("--timeout", type=float, default=60, metavar="S", help="default: 60")
    add("--threads", type=int, metavar="N", help="default: one for each core")

    repair = command("repair", "repairing", "Mend a model, near its old answers, to prove a spec.")
    add = repair.add_argument
    add("model", metavar="MODEL", help="a .onnx, .nnet or .ouro file")
    add("spec", metavar="SPEC", help="a .toml or .vnnlib file")
    add("-o", "--output", required=True, metavar="M.ouro", help="the bundle to write")
    add("--data", metavar="ROWS.csv", help="stay close on these rows, or fit their targets")
    add("--target", action="append", metavar="COLUMN", help="default: the outputs' names")
    add("--objective", metavar="NAME", help="of the targets, as in a task file")
    add("--timeout", type=float, default=600, metavar="S", help="default: 600")
    add("--threads", type=int, metavar="N", help="default: one for each core")

    loop = command("verify-loop", "loops", "Prove the goals of a plant under a network's control.")
    loop.add_argument("loop", metavar="LOOP.toml")
    loop.add_argument("-o", "--output", metavar="M.ouro", help="the controller, with its proof")
    loop.add_argument("--plot", metavar="FILE", help="draw the enclosure, as .png, .svg or .pdf")
    for parser in (verify, loop):
        add = parser.add_argument
        add("--arithmetic", choices=["float32", "real"], help="default: float32")
        add("--convert", action="store_true", help="judge the float32 copy, and not the file")
        add("--timeout", type=float, default=300, metavar="S", help="default: 300")
        add(
            "--heuristic",
            default="weighted-error",
            metavar="NAME",
            help="for polyzono: weighted-error, error, layer-bias, sensitivity, random, all",
        )
        add("--refine", default="layer", choices=["layer", "neuron"], help="default: layer")
        add(
            "--generators", type=int, default=20_000, metavar="N", help="its budget; default: 20000"
        )

    check = command("check", "bundles", "Check a bundle's proof, as the runtime does at load.")
    predict = command("predict", "bundles", "Answer the rows of a table, as CSV.")
    inspect = command("inspect", "bundles", "Say what a bundle guarantees.")
    export = command("export", "exporting", "Write a bundle's network in another format.")
    export.add_argument("--to", required=True, choices=["onnx", "nnet", "c"])
    export.add_argument("-o", "--output", required=True, metavar="FILE")
    report = command("report", "reporting", "Write a page on a bundle, to read in a browser.")
    report.add_argument("-o", "--output", required=True, metavar="REPORT.html")
    require = command("require", "releasing", "Write what a host should require of each model.")
    sign = command("sign", "releasing", "Check a bundle, and sign it.")
    for parser in (check, predict, inspect, export, report, require, sign):
        parser.add_argument("bundle", metavar="M.ouro")
        parser.add_argument(
            "--work-limit", type=int, metavar="N", help="for the checker, in multiply-adds"
        )
    for parser in (predict, require):
        parser.add_argument("rows", metavar="ROWS.csv", help="a table with a column for each input")
    add = require.add_argument
    add("-o", "--output", required=True, metavar="REQUIRED.json")
    add("--samples", type=int, default=200, metavar="N", help="rows to take; default: 200")
    add("--tolerance", type=float, nargs="+", metavar="T", help="one, or one for each output")
    add("--misses", type=int, metavar="N", help="rows that may be further off")
    sign.add_argument("--key", required=True, metavar="SECRET", help="a file from keygen")
    sign.add_argument("-o", "--output", metavar="SIGNED.ouro", help="default: the bundle itself")
    keygen = command("keygen", "releasing", "Make a key pair to sign bundles with.")
    keygen.add_argument("secret", metavar="SECRET", help="the file to write, beside SECRET.pub")
    predict.add_argument("--clamp", action="store_true", help="move inputs into the domain")
    predict.add_argument(
        "--unknown-as-missing", action="store_true", help="take an unknown category for no value"
    )
    predict.add_argument(
        "--backend",
        default="native",
        metavar="NAME",
        help="native, cuda, onnxruntime-cpu, onnxruntime-cuda or onnxruntime-tensorrt",
    )
    inspect.add_argument(
        "--spec", action="store_true", help="print the canonical text of the specs"
    )
    for parser in (check, predict, inspect, report, require):
        parser.add_argument(
            "--require", metavar="SPEC", help="a spec file, or text from require or inspect --spec"
        )
    for parser in (check, predict, export, require):
        parser.add_argument(
            "--allow-real", action="store_true", help="accept a proof that ignores rounding"
        )

    group("index", "Build or search a learned index over sorted keys.")
    index_build = command("index build", "indexes", "Build an index, and prove its error bound.")
    lookup = command("index lookup", "indexes", "Print the lower bound of each query, one a line.")
    lookup.add_argument("bundle", metavar="I.ouro")
    for parser in (index_build, lookup):
        parser.add_argument("keys", metavar="KEYS", help="sorted: SOSD binary, text, CSV or .npy")
    lookup.add_argument("queries", metavar="QUERIES", help="in any order, in the same formats")
    lookup.add_argument("--query-column", metavar="NAME", help="as --column, for QUERIES")
    index_build.add_argument("-o", "--output", required=True, metavar="I.ouro")
    index_build.add_argument(
        "--epsilon", type=int, metavar="N", help="the error bound; default: 16"
    )
    index_build.add_argument("--type", metavar="uint64|int64|float64|text", help="default: uint64")
    index_build.add_argument("--max-bytes", type=int, metavar="N", help="or a budget of memory")
    index_build.add_argument(
        "--hidden", type=int, nargs=2, metavar="WIDTH", help="train two stages of these widths"
    )

    group("filter", "Build, query or extend a learned Bloom filter.")
    filter_build = command("filter build", "filters", "Build a filter with no false negatives.")
    query = command("filter query", "filters", "Print 1 for each query that may be a key, or 0.")
    insert = command("filter insert", "filters", "Add keys to a filter.")
    for parser in (query, insert):
        parser.add_argument("bundle", metavar="F.ouro")
    query.add_argument("queries", metavar="POINTS.csv", help="in the form of the filter's keys")
    for parser in (filter_build, insert):
        parser.add_argument(
            "keys",
            nargs="?" if parser is filter_build else None,
            metavar="POINTS.csv",
            help="a table, or a file of uint64 keys",
        )
        parser.add_argument("-o", "--output", required=True, metavar="F.ouro")
    _add_filter_settings(filter_build)

    for parser in (check, predict, inspect, export, report, require, sign, lookup, query, insert):
        add = parser.add_argument
        add(
            "--signer", action="append", metavar="PUBLIC", help="accept only what such a key signed"
        )
        add("--digest", action="append", metavar="SHA256", help="accept only such a bundle")
    for parser in (check, inspect, report):
        parser.add_argument("--keys", metavar="FILE", help="the keys of an index or a filter")
    for parser in (index_build, lookup, filter_build):
        parser.add_argument(
            "--column", metavar="NAME", help="of uint64 keys in a table; or its number, from 1"
        )
    for parser in (query, insert, check, inspect, report):
        parser.add_argument("--column", "--text", metavar="NAME", help="of uint64 or text keys")

    group("postgres", "Make the model that estimates a table's rows for PostgreSQL's planner.")
    estimator = command("postgres train", "postgres", "Train and prove a model of a table.")
    install = command("postgres install", "postgres", "Have the server check and use a bundle.")
    for parser in (estimator, install):
        parser.add_argument("connection", metavar="CONNECTION", help="a database, as for psql")
        parser.add_argument("table", metavar="TABLE")
    install.add_argument("bundle", metavar="M.ouro")
    install.set_defaults(signer=None, digest=None)
    _add_estimator_settings(estimator)

    group("linnos", "Make the model that steers reads in the kernel.")
    collect = command("linnos collect", "linnos", "Turn a disk's logs into training rows.")
    linnos = command("linnos train", "linnos", "Train and prove an integer latency predictor.")
    command("linnos spec", "linnos", "Print the default specs, to edit for --spec.")
    for parser, made in ((collect, "ROWS.csv"), (linnos, "M.ouro")):
        parser.add_argument("logs", nargs="+", metavar="LOG", help="fio's, a trace, or rows")
        parser.add_argument("-o", "--output", required=True, metavar=made)
    linnos.add_argument("--threshold", type=int, metavar="US", help="default: from the latencies")
    linnos.add_argument("--spec", metavar="SPEC.toml", help="in place of the default specs")
    linnos.add_argument("--weights", choices=["signed", "free"], default="signed")
    linnos.add_argument("--seed", type=int, default=0, metavar="N")

    of_keys = index_build, lookup, filter_build, query, insert, check, inspect, report
    for parser in (*of_keys, init, predict, require, collect, linnos, repair, estimator):
        _add_table_options(parser)

    group("allocator", "Make the model that tells malloc how long objects will live.")
    record = command("allocator record", "allocator", "Run a command, and trace its allocations.")
    rules = command("allocator rules", "allocator", "Propose rules, to edit for --rules.")
    lifetimes = command("allocator train", "allocator", "Train and prove a lifetime model.")
    score = command(
        "allocator score", "allocator", "Compare a model with the lifetimes in a trace."
    )
    record.add_argument("-o", "--output", required=True, metavar="RUN.trace")
    record.add_argument("--period", type=int, default=64, metavar="N", help="sample 1 in N (64)")
    record.add_argument("words", nargs="+", metavar="COMMAND", help="after --")
    score.add_argument("bundle", metavar="M.ouro")
    for parser in (rules, lifetimes, score):
        parser.add_argument("traces", nargs="+", metavar="RUN.trace")
    for parser in (rules, lifetimes):
        parser.add_argument(
            "--limits", type=int, nargs=3, metavar="MS", help="of the classes (10 1000 60000)"
        )
    _add_lifetime_settings(lifetimes)

    for parser in (train, linnos, lifetimes):
        parser.add_argument("--timeout", type=float, default=600, metavar="S", help="default: 600")
        parser.add_argument("--resume", action="store_true", help="go on from M.ouro.checkpoint")

    for parser in (train, linnos, lifetimes, verify):
        parser.add_argument("--report", metavar="FILE", help="write a page, whatever the verdict")
    for parser in (train, linnos, lifetimes, verify, index_build):
        parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to work on")

    concluding = (train, verify, loop, check, index_build, filter_build, insert, linnos, lifetimes)
    for parser in (*concluding, repair, diff, score, estimator, install):
        parser.add_argument("--json", action="store_true", help="print the result as one object")

    flags = command("flags", "linking", "Print the flags that build a C or C++ host.")
    part = flags.add_mutually_exclusive_group()
    part.add_argument("--cflags", action="store_true", help="only those for the compiler")
    part.add_argument("--libs", action="store_true", help="only those for the linker")
    part.add_argument("--prefix", action="store_true", help="the folder for CMAKE_PREFIX_PATH")
    flags.add_argument("--static", action="store_true", help="link the static library")
    return top if commands.choices else _parser()


def _add_filter_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--columns", metavar="A,B", help="the numbers that make a key; with --text, its features")
    add("--text", metavar="NAME", help="the column of text keys; with --header 0, each line")
    add("--fpr", type=float, default=0.01, metavar="P", help="false positives; default: 0.01")
    add("--capacity", type=int, metavar="N", help="leave room for N keys in all, or start empty")
    add(
        "--queries",
        metavar="SAMPLE|uniform",
        help="a file of real non-members, for whose like alone the rate need hold; default: any",
    )
    add("--keep-sample", action="store_true", help="put a part of it in the file, as proof")
    add("--histogram", metavar="H.toml", help="or only for queries that follow this")
    add("--near-fpr", type=float, metavar="P", help="the most for all other queries")
    add("--hidden", type=int, nargs="*", metavar="WIDTH", help="fix the widths; with none, plain")
    add("--share", type=float, metavar="P", help="fix the share of queries that the network passes")
    add("--seed", type=int, default=0, metavar="N", help="of the hash and of training")


def _add_estimator_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--columns", metavar="A,B", help="default: all with numbers, dates or timestamps")
    add("-o", "--output", metavar="M.ouro", help="the bundle to write")
    add("--install", action="store_true", help="install it for the table")
    add(
        "--queries",
        metavar="FILE.sql",
        help="yours, to learn from; or a table with a column `query`",
    )
    add("--sample", type=int, default=300_000, metavar="ROWS", help="to count on; default: 300000")
    add("--timeout", type=float, default=600, metavar="S", help="of training; default: 600")
    add("--seed", type=int, default=0, metavar="N")


def _add_lifetime_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="M.ouro")
    add("--rules", metavar="RULES.toml", help="default: those that `allocator rules` proposes")
    add(
        "--features", type=int, default=12, metavar="N", help="functions and calls to look for (12)"
    )
    add("--hidden", type=int, nargs="+", default=[32, 32], metavar="WIDTH", help="default: 32 32")
    add("--seed", type=int, default=0, metavar="N")


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a table that can be read in two ways").add_argument
    add("--dates", metavar="day-first|month-first", help="which comes first in 03/04/2025")
    add("--decimal", metavar="point|comma", help="the decimal mark; the other groups thousands")
    add("--header", type=int, metavar="LINE", help="the header's line, or 0 for none")
    add("--sheet", metavar="NAME", help="of an .xlsx file")
    add("--totals", metavar="keep|skip", help="whether rows that seem to be totals are data")


def parse(words: Sequence[str]) -> argparse.Namespace:
    return _parser(words[0] if words else None).parse_args(words)
