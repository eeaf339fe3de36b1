"""index build and index lookup; and check and inspect, for an index."""

from argparse import Namespace

from ouroboros.cli.output import conclude, print_whole_numbers
from ouroboros.errors import Rejected
from ouroboros.files import confirm_writable
from ouroboros.formats.keys import read_keys
from ouroboros.index import Index, check_index
from ouroboros.loading import read_bundle


def run_index_build(arguments: Namespace) -> int:
    from ouroboros.recipes.index import build_index
    from ouroboros.workers import cluster

    confirm_writable(arguments.output, sources=[arguments.keys])
    keys = read_keys(arguments.keys, arguments.column)
    with cluster(arguments.scheduler) as (executor, _):
        index = build_index(
            keys,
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
    index = accepted(read_bundle(arguments.bundle), arguments)
    positions = index.lower_bound(read_keys(arguments.queries, arguments.query_column))
    print_whole_numbers(positions)
    return 0


def check(file: bytes, arguments: Namespace) -> int:
    index = accepted(file, arguments)
    if arguments.require is not None:
        raise Rejected(f"an index does not imply the specs of {arguments.require}", "requirement")
    message = f"{arguments.bundle} is proved for the {len(index):,} keys of {arguments.keys}"
    if not index.keys_checked:
        message = (
            f"{arguments.bundle} is a well-formed index; its claim about the keys was not checked: "
            "give them with --keys"
        )
    return conclude(arguments.json, "accepted", message, _figures(index))


def accepted(file: bytes, arguments: Namespace) -> Index:
    keys = None if arguments.keys is None else read_keys(arguments.keys, arguments.column)
    return check_index(file, keys)


def _figures(index: Index) -> dict[str, object]:
    return {
        "kind": "index",
        "keys": len(index),
        "keys_checked": index.keys_checked,
        "epsilon": index.epsilon,
        "bytes": index.nbytes,
    }
