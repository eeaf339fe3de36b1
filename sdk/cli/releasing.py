"""keygen, sign and require."""

from argparse import Namespace

from ouroboros.bundles.filter import check_filter
from ouroboros.bundles.index import check_index
from ouroboros.bundles.loading import kind_of
from ouroboros.bundles.model import load
from ouroboros.bundles.samples import Samples
from ouroboros.bundles.signing import generate_key, sign, stated_signers
from ouroboros.cli.bundles import model_in
from ouroboros.cli.given import bundle, table
from ouroboros.cli.output import say
from ouroboros.errors import place
from ouroboros.files import alone_with, confirm_writable, write_atomically
from ouroboros.formats.tables.reader import read_table
from ouroboros.specs.names import listed, shown


def run_keygen(arguments: Namespace) -> int:
    public = generate_key(arguments.secret)
    say(f"wrote the secret key to {arguments.secret}, and the public key, for hosts, to {public}")
    return 0


def run_sign(arguments: Namespace) -> int:
    output, limit = arguments.output or arguments.bundle, arguments.work_limit
    confirm_writable(output, sources=[arguments.key])
    with alone_with(output):
        file = bundle(arguments)
        if (kind := kind_of(file)) == "index":
            signed = sign(check_index(file, None), arguments.key)
        elif kind == "filter":
            signed = sign(check_filter(file, None, work_limit=limit), arguments.key)
        else:
            signed = sign(load(file, allow_real=True, work_limit=limit), arguments.key)
        write_atomically(output, signed)
    say(f"signed {output} with the key {stated_signers(signed)[-1]}")
    return 0


def run_require(arguments: Namespace) -> int:
    confirm_writable(arguments.output, [arguments.bundle, arguments.rows, arguments.require])
    model = model_in(bundle(arguments), arguments)
    rows = read_table(table(arguments.rows, arguments), model.readers())
    with place(arguments.rows):
        samples = Samples.of(model, rows, arguments.samples, arguments.tolerance, arguments.misses)
    write_atomically(arguments.output, samples.after(model).encode())
    pairs = zip(model.served.outputs, samples.tolerances, strict=True)
    within = listed([f"{tolerance:g} in {shown(name)}" for name, tolerance in pairs], 6)
    count = len(samples.rows)
    say(
        f"wrote {arguments.output}: a model must prove these specs, and be within {within} of "
        f"these answers on {count - samples.misses:,} of {count:,} rows, which the file holds"
    )
    return 0
