"""index build and index lookup; and check and inspect, for an index."""

from argparse import Namespace

from ouroboros.bundles.index import Index, load_index
from ouroboros.cli.given import and_required, bundle, required_text, table
from ouroboros.cli.output import conclude, print_whole_numbers
from ouroboros.files import confirm_writable
from ouroboros.formats.tables.index_keys import index_keys
from ouroboros.formats.tables.table import TableFile


def run_index_build(arguments: Namespace) -> int:
    from ouroboros.recipes.index import build_index
    from ouroboros.workers import cluster

    confirm_writable(arguments.output, sources=[arguments.keys])
    with cluster(arguments.scheduler) as (executor, _):
        index = build_index(
            table(arguments.keys, arguments, arguments.column),
            key_type=arguments.type,
            epsilon=arguments.epsilon,
            max_bytes=arguments.max_bytes,
            hidden=arguments.hidden,
            executor=executor,
        )
    index.save(arguments.output)
    message = (
        f"every key's lower bound is within {index.epsilon:,} of its prediction, for "
        f"{len(index):,} keys in {index.nbytes:,} bytes; wrote {arguments.output}"
    )
    return conclude(arguments.json, "proved", message, _figures(index))


def run_index_lookup(arguments: Namespace) -> int:
    index = load_index(bundle(arguments), _keys(arguments))
    queries = table(arguments.queries, arguments, arguments.query_column)
    print_whole_numbers(index._search(index_keys(queries, index.key_type)))
    return 0


def check(file: bytes, arguments: Namespace) -> int:
    index = accepted(file, arguments)
    message = f"{arguments.bundle} is proved for the {len(index):,} keys of {arguments.keys}"
    if not index.keys_checked:
        message = (
            f"{arguments.bundle} is a well-formed index; its claim about the keys was not checked: "
            "give them with --keys"
        )
    return conclude(arguments.json, "accepted", message + and_required(arguments), _figures(index))


def accepted(file: bytes, arguments: Namespace) -> Index:
    return load_index(file, _keys(arguments), require=required_text(arguments, "index"))


def _keys(arguments: Namespace) -> TableFile | None:
    path = arguments.keys
    return None if path is None else table(path, arguments, arguments.column)


def _figures(index: Index) -> dict[str, object]:
    return {
        "kind": "index",
        "digest": index.digest,
        "type": index.key_type,
        "keys": len(index),
        "keys_checked": index.keys_checked,
        "epsilon": index.epsilon,
        "bytes": index.nbytes,
    }
