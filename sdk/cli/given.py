"""The files that a command was given, with the options that say how to read them."""

import json
from argparse import Namespace

from ouroboros.bundles.loading import read_bundle
from ouroboros.errors import InputError, Rejected
from ouroboros.formats.specs import load_requirement
from ouroboros.formats.tables.table import OPTIONS, TableFile
from ouroboros.specs.plant import Plant
from ouroboros.specs.spec_set import SpecSet


def bundle(arguments: Namespace) -> bytes:
    """Once it has met --signer and --digest."""
    digests = None if arguments.digest is None else " ".join(arguments.digest)
    return read_bundle(arguments.bundle, arguments.signer, digests)


def table(path: str, arguments: Namespace, column: str | None = None) -> TableFile:
    return TableFile(path, column=column, **{key: getattr(arguments, key) for key in OPTIONS})


def requirement(arguments: Namespace, kind: str) -> SpecSet | Plant | str | None:
    """Of --require, for a bundle of that kind. Only a model's can be more than text."""
    if arguments.require is None:
        return None
    required = load_requirement(arguments.require)
    try:
        about = json.loads(required).get("kind", "model") if isinstance(required, str) else "model"
    except (ValueError, RecursionError) as error:
        raise InputError(f"{arguments.require}: it is not valid JSON: {error}") from None
    if about != kind:
        message = f"this {kind} does not imply the specs of {arguments.require}"
        raise Rejected(f"{message}, which are for another kind of bundle", "requirement")
    return required


def required_text(arguments: Namespace, kind: str) -> str | None:
    """For an index or a filter."""
    return None if (required := requirement(arguments, kind)) is None else str(required)


def and_required(arguments: Namespace) -> str:
    met = "" if arguments.require is None else f"; it meets the specs of {arguments.require}"
    return met + and_origin(arguments)


def and_origin(arguments: Namespace) -> str:
    signed = "; a given key has signed it" * (arguments.signer is not None)
    return signed + "; it has the given digest" * (arguments.digest is not None)
