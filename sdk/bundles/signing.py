"""Ed25519 keys, in the PEM files of RFC 8410, and signatures in bundles."""

import base64
import binascii
import os
import re
import secrets
from pathlib import Path
from typing import Any

from ouroboros import _runtime
from ouroboros.bundles.loading import Accepted, key_text, translated
from ouroboros.bundles.writing import header_of
from ouroboros.errors import InputError
from ouroboros.files import PathLike

# The DER in front of a key's 32 bytes.
_SECRET_START = bytes.fromhex("302e020100300506032b657004220420")
_PUBLIC_START = bytes.fromhex("302a300506032b6570032100")
_OPENING = b'{"__metadata__":{'
_KEY_DIGITS, _SIGNATURE_DIGITS, _MOST_SIGNATURES = 64, 192, 16


def generate_key(path: PathLike) -> Path:
    """Writes a new secret key, which only its owner can read, and returns the path of its public
    key: the same with `.pub` after it. It replaces no file."""
    secret, public_path = secrets.token_bytes(32), Path(f"{os.fspath(path)}.pub")
    with translated():
        public, _ = _runtime.sign_digest(secret, "")
    for each in (path, public_path):
        if os.path.lexists(each):
            raise InputError(f"{each} exists, and a key is never written over: choose another name")
    _create(path, 0o600, _pem("PRIVATE", _SECRET_START + secret))
    _create(public_path, 0o644, _pem("PUBLIC", _PUBLIC_START + public))
    return public_path


def sign(accepted: Accepted[Any], key: PathLike) -> bytes:
    """The bundle of a model, an index or a filter, with a signature by the secret key in that file.
    Signatures by other keys stay."""
    file = bytes(accepted)
    if not file[8:].startswith(_OPENING):
        raise InputError("a bundle can be signed only if its header starts with its metadata")
    with translated():
        public, signature = _runtime.sign_digest(_read_secret(key), accepted.digest)
    before = _signatures(file)
    after = [each for each in before if each[:_KEY_DIGITS] != public.hex()]
    after.append((public + signature).hex())
    if len(after) > _MOST_SIGNATURES:
        raise InputError(f"a bundle holds at most {_MOST_SIGNATURES} signatures")
    old, new = _entry(before), _entry(after)
    length = int.from_bytes(file[:8], "little") - len(old) + len(new)
    return length.to_bytes(8, "little") + _OPENING + new + file[8 + len(_OPENING) + len(old) :]


def stated_signers(file: bytes) -> list[str]:
    """The public keys whose signatures an accepted bundle holds. Those are not checked here."""
    keys = (bytes.fromhex(each[:_KEY_DIGITS]) for each in _signatures(file))
    return [base64.b64encode(_PUBLIC_START + key).decode() for key in keys]


def _signatures(file: bytes) -> list[str]:
    digits = header_of(file)[0]["__metadata__"].get("signatures", "")
    return [digits[at : at + _SIGNATURE_DIGITS] for at in range(0, len(digits), _SIGNATURE_DIGITS)]


def _entry(signatures: list[str]) -> bytes:
    """Its length is a multiple of 8, so the tensors stay aligned."""
    return f'"signatures":"{"".join(signatures)}",'.encode() if signatures else b""


def _read_secret(path: PathLike) -> bytes:
    text = key_text(path)
    found = re.search(r"-----BEGIN PRIVATE KEY-----([\w+/=\s]*)-----END", text, re.ASCII)
    try:
        whole = base64.b64decode(found[1]) if found else b""
    except binascii.Error:
        whole = b""
    if len(secret := whole.removeprefix(_SECRET_START)) == 32 < len(whole):
        return secret
    what = "a public key" if "PUBLIC KEY" in text else "no Ed25519 key in unencrypted PKCS #8"
    raise InputError(f"{path} is {what}; signing needs the secret one from `ouroboros keygen`")


def _pem(kind: str, content: bytes) -> str:
    digits = base64.b64encode(content).decode()
    return f"-----BEGIN {kind} KEY-----\n{digits}\n-----END {kind} KEY-----\n"


def _create(path: PathLike, mode: int, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
