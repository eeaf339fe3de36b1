"""filter build, filter query and filter insert; and check and inspect, for a filter."""

from argparse import Namespace
from pathlib import Path

from ouroboros.bundles.filter import Filter, check_filter, rate
from ouroboros.bundles.signing import stated_signers
from ouroboros.cli.given import and_required, bundle, required_text, table
from ouroboros.cli.output import conclude, print_whole_numbers, say
from ouroboros.errors import InputError, NotProved
from ouroboros.files import alone_with, confirm_writable
from ouroboros.formats.tables.filter_keys import FilterKeys, KeyForm, form_of
from ouroboros.formats.task_file import load_histogram
from ouroboros.specs.names import as_names


def run_filter_build(arguments: Namespace) -> int:
    from ouroboros.recipes.filter import Settings, build, read_queries

    given = arguments.queries
    sample = given if given not in (None, "uniform") and Path(given).exists() else None
    confirm_writable(arguments.output, sources=[arguments.keys, arguments.histogram, sample])
    if arguments.keys is None and arguments.capacity is None:
        raise InputError("give a file of keys, or --capacity for a filter that starts empty")
    form = _form(arguments)
    keys = form.none() if arguments.keys is None else _keys(form, arguments)
    settings = Settings(
        arguments.fpr,
        read_queries(form, table(sample, arguments, form.usual) if sample else given),
        arguments.near_fpr,
        load_histogram(arguments.histogram) if arguments.histogram else None,
        arguments.hidden,
        arguments.share,
        arguments.seed,
        arguments.capacity,
        arguments.keep_sample,
    )
    try:
        built = build(form, keys, settings, say)
    except NotProved as error:
        return conclude(arguments.json, "unknown", str(error))
    built.save(arguments.output)
    message = f"no false negatives for {built.notes['distinct_keys']:,} distinct keys"
    message += f", in {built.nbytes:,} bytes; {_rates(built)}"
    if (measured := built.measured_rate) is not None:
        held_back = built.notes["held_back_queries"]
        message += f"; {rate(measured)} were measured on {held_back:,} that were held back"
        if measured > arguments.fpr:
            say("warning: the measured rate is above --fpr, by chance or as a common query passes")
    if sample and built.learned:
        message += f"; the table is proved to pass at most {built.proved_share:.4%} of another part"
    message += f"; wrote {arguments.output}"
    if not built.learned:
        say(f"this is a plain filter: {built.notes['plain_because']}")
    elif built.worst_rate > 0.5:
        say(
            "warning: most queries that are close to keys will pass. If yours are, set --near-fpr "
            "or state no queries"
            + "; and look for stray keys that stretch the bounding box"
            * (not sample)
        )
    return conclude(arguments.json, "proved", message, _figures(built))


def _keys(form: KeyForm, arguments: Namespace) -> FilterKeys:
    try:
        return form.read(table(arguments.keys, arguments, form.usual))
    except InputError as error:
        advice = "; without --columns or --text, the keys are uint64" * (form.kind == "uint64")
        raise InputError(f"{error}{advice}") from None


def _form(arguments: Namespace) -> KeyForm:
    names = None
    if arguments.columns is not None:
        names = as_names("--columns", [name.strip() for name in arguments.columns.split(",")])
    if arguments.column is not None and (names or arguments.text):
        raise InputError("--column is for uint64 keys, and goes with neither --columns nor --text")
    if arguments.text is not None:
        return KeyForm("bytes", names or (), arguments.text)
    if names is None:
        return KeyForm("uint64", ("key",), arguments.column)
    return form_of(arguments.keys or [], names, None)


def run_filter_query(arguments: Namespace) -> int:
    found = check_filter(bundle(arguments), None)
    queries = found._form().read(table(arguments.queries, arguments, arguments.column))
    print_whole_numbers(found._contains(queries))
    return 0


def run_filter_insert(arguments: Namespace) -> int:
    confirm_writable(arguments.output, sources=[arguments.keys])
    with alone_with(arguments.output):
        found = check_filter(bundle(arguments), None)
        was_signed = stated_signers(bytes(found))
        keys = found._form().read(table(arguments.keys, arguments, arguments.column))
        found._insert(keys)
        grown = check_filter(bytes(found), keys)
        grown.save(arguments.output)
    message = f"{len(keys.numbers):,} more keys, in {grown.nbytes:,} bytes; {_rates(grown)}"
    message += "; the new filter is not signed" * bool(was_signed)
    return conclude(
        arguments.json, "proved", f"{message}; wrote {arguments.output}", _figures(grown)
    )


def check(file: bytes, arguments: Namespace) -> int:
    found = accepted(file, arguments)
    message = f"{arguments.bundle} holds every key of {arguments.keys}; {_rates(found)}"
    if not found.keys_checked:
        message = (
            f"{arguments.bundle} is a well-formed filter; {_rates(found)}; its claim about the "
            "keys was not checked: give them with --keys"
        )
    if found.learned and found.proved_share == 1:
        message += "; the first rate was NOT checked, since the file holds no sample"
    return conclude(arguments.json, "accepted", message + and_required(arguments), _figures(found))


def accepted(file: bytes, arguments: Namespace) -> Filter:
    required = required_text(arguments, "filter")
    found = check_filter(file, None, required, work_limit=arguments.work_limit)
    if arguments.keys is None:
        return found
    keys = found._form(for_verdict=True).read(table(arguments.keys, arguments, arguments.column))
    return check_filter(file, keys, work_limit=arguments.work_limit)


def _rates(found: Filter) -> str:
    expected = f"{rate(found.expected_rate)} false positives are expected"
    if not found.learned:
        return f"{expected} for any queries"
    return f"{expected} for the stated queries, and up to {rate(found.worst_rate)} close to keys"


def _figures(found: Filter) -> dict[str, object]:
    return {
        "kind": "filter",
        "digest": found.digest,
        "keys_checked": found.keys_checked,
        "learned": found.learned,
        "bytes": found.nbytes,
        "proved_share": found.proved_share,
        "expected_rate": found.expected_rate,
        "worst_rate": found.worst_rate,
        "measured_rate": found.measured_rate,
    }
