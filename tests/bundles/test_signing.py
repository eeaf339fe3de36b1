"""Signers and pinned digests. OpenSSL is the independent side."""

import base64
import json
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checker.forging import reworded
from safetensors.numpy import load as load_tensors

from ouroboros import InputError, Rejected, installation, load, load_filter, load_index, sign
from ouroboros.bundles.signing import stated_signers
from ouroboros.cli import main
from ouroboros_cffi import Error, Filter, Index, Model, Slot

KEPT = Path(__file__).parents[1] / "compatibility"
MODEL = KEPT / "tight/v1_bent.ouro"
KINDS = {
    "format 1": (MODEL, load, Model),
    "encoder": (KEPT / "v2_encoder.ouro", load, Model),
    "slot": (KEPT / "v1_int_exact.ouro", load, Slot),
    "index": (KEPT / "v1_index.ouro", load_index, Index),
    "filter": (KEPT / "v1_filter_columns.ouro", load_filter, Filter),
}
# The key of test 1 in RFC 8032, and its signature of that model as first written.
RFC_SECRET = "MC4CAQAwBQYDK2VwBCIEIJ1hsZ3v/VpguoRK9JLsLMREScVpezJpGXA7rAMcrn9g"
RFC_PUBLIC = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
RFC_SIGNATURE = (
    "d8d03f34cddd622b7d5cb4a12c8fc4c9e0af4ada2ad2f1eaab8933bef2d47833"
    "c66972ac40abe12e465d0e8c9586de6748bf8d63a1257fba32530043718c8e0e"
)


@pytest.fixture(autouse=True)
def with_keys(key_pairs, tmp_path, monkeypatch):
    shutil.copytree(key_pairs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def text(name):
    return Path(f"{name}.pub").read_text()


def reason(call, *arguments, **options):
    with pytest.raises((Rejected, Error)) as caught:
        call(*arguments, **options)
    return caught.value.reason


def with_signatures(file, digits):
    """Of an unsigned file, as bundle/origin.h says."""
    entry = f'"signatures":"{digits}",'.encode()
    length = int.from_bytes(file[:8], "little") + len(entry)
    return length.to_bytes(8, "little") + file[8:25] + entry + file[25:]


def digits_in(file):
    return json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])["__metadata__"][
        "signatures"
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_accepted_only_from_its_signers(kind):
    path, in_python, in_c = KINDS[kind]
    plain = in_python(path)
    signed = sign(plain, "ours")
    assert load_tensors(signed).keys() == load_tensors(bytes(plain)).keys()
    for loader in (in_python, in_c):
        assert loader(signed).digest == plain.digest
        assert loader(signed, signers=text("other") + text("ours")).notes == plain.notes
        assert loader(signed, digest=f"{'0' * 64} {plain.digest.upper()}").digest == plain.digest
        assert reason(loader, signed, signers=text("other")) == "signature"
        assert reason(loader, bytes(plain), signers=text("ours")) == "signature"
        assert reason(loader, signed, signers=text("ours"), digest="0" * 64) == "digest"


def test_a_signature_does_not_carry_over_to_a_changed_bundle_and_comes_before_the_proof():
    digits = digits_in(sign(load(MODEL), "ours"))
    true, false = (reworded(MODEL.read_bytes(), '"bound":1.47', f'"bound":{b}.') for b in (2, 1))
    assert load(with_signatures(true, digits)) and reason(load, false) == "proof"
    for changed in (true, false):
        with pytest.raises(Rejected, match="changed after it was signed"):
            load(with_signatures(changed, digits), signers="ours.pub")
        assert reason(Model, with_signatures(changed, digits), signers=text("ours")) == "signature"


def test_no_changed_byte_is_accepted():
    signed, signers = sign(load(MODEL), "ours"), text("ours")
    for at in [*range(400), *range(400, len(signed), 97)]:
        for bit in (1, 32):
            changed = signed[:at] + bytes([signed[at] ^ bit]) + signed[at + 1 :]
            assert reason(Model, changed, signers=signers) != "proof"


@pytest.mark.parametrize(
    "digits",
    ["", "ab", "a" * 193, "A" * 192, "a" * 192 * 17, "a" * 192 + '" ,"notes":"', r"\u0061" * 192],
    ids=range(7),
)
def test_nothing_else_can_hide_from_the_digest(digits):
    assert reason(load, with_signatures(MODEL.read_bytes(), digits)) == "format"


def test_signatures_elsewhere_in_the_header_are_not_taken():
    digits, file = digits_in(sign(load(MODEL), "ours")), MODEL.read_bytes()
    moved = file.replace(b'"format":', f'"signatures":"{digits}","format":'.encode(), 1)
    length = int.from_bytes(file[:8], "little") + len(moved) - len(file)
    assert reason(load, length.to_bytes(8, "little") + moved[8:], signers="ours.pub") == "digest"


def test_several_keys_sign_and_signing_again_changes_nothing():
    once = sign(load(MODEL), "ours")
    both = sign(load(once), "other")
    assert sign(load(once), "ours") == once and len(stated_signers(both)) == 2
    assert load(both, signers="ours.pub") and load(both, signers=[Path("other.pub")])


def test_a_stored_signature_holds():
    Path("rfc").write_text(f"-----BEGIN PRIVATE KEY-----\n{RFC_SECRET}\n-----END PRIVATE KEY-----")
    stored = with_signatures(MODEL.read_bytes(), RFC_PUBLIC + RFC_SIGNATURE)
    assert sign(load(MODEL), "rfc") == stored
    assert load(stored, signers=stated_signers(stored))


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl")
def test_openssl_reads_our_keys_and_signs_alike():
    def openssl(line):
        return subprocess.check_output(["openssl", *line.split()])

    assert openssl("pkey -in ours -pubout").decode() == text("ours")
    openssl("genpkey -algorithm ed25519 -out theirs")
    openssl("pkey -in theirs -pubout -out theirs.pub")
    model = load(MODEL)
    Path("message").write_text(f"ouroboros bundle sha256:{model.digest}")
    signature = openssl("pkeyutl -sign -rawin -inkey theirs -in message")
    key = base64.b64decode(text("theirs").splitlines()[1])[-32:]
    signed = with_signatures(bytes(model), (key + signature).hex())
    assert load(signed, signers="theirs.pub") and sign(model, "theirs") == signed


@pytest.mark.parametrize("form", ["{}\n", "\ufeff{}", "  {} , {}"])
def test_a_key_as_people_save_or_paste_it(form):
    signed, whole = sign(load(MODEL), "ours"), text("ours")
    for key in (whole, whole.replace("\n", "\r\n"), whole.replace("\n", " "), whole.split()[3]):
        assert Model(signed, signers=form.format(key, key)).digest


def test_what_is_no_key_accepts_nothing_and_is_not_shown():
    signed, secret = sign(load(MODEL), "ours"), Path("ours").read_text()
    for signers in (
        "",
        " \n",
        "ours.pub",
        secret,
        text("ours") + "x",
        text("ours").replace("=", ""),
    ):
        with pytest.raises(Error, match="public key") as caught:
            Model(signed, signers=signers)
        assert caught.value.reason == "argument" and secret.split()[3] not in str(caught.value)
    for options in ({"signers": []}, {"signers": ""}, {"digest": ""}, {"digest": "abc"}):
        with pytest.raises(InputError):
            load(signed, **options)


def test_a_slot_keeps_its_signers(samples):
    first, second = (load(samples / f"{name}.ouro") for name in ("first", "second"))
    slot = Slot(sign(first, "ours"), signers=text("ours"))
    assert reason(slot.replace, bytes(second)) == "signature"
    assert reason(slot.replace, sign(second, "other")) == "signature"
    assert slot.digest == first.digest
    slot.replace(sign(second, "ours"))
    assert slot.digest == second.digest


def test_the_commands(capsys):
    def run(line):
        return main(line.split()), "".join(capsys.readouterr())

    shutil.copy(MODEL, "m.ouro")
    digest = load(MODEL).digest
    assert run("keygen new")[0] == 0 and stat.S_IMODE(Path("new").stat().st_mode) == 0o600
    secret = Path("new").read_bytes()
    assert run("keygen new")[0] == run("sign m.ouro --key new -o new")[0] == 2
    assert Path("new").read_bytes() == secret
    assert "is a public key" in run("sign m.ouro --key new.pub")[1]
    assert run("check m.ouro --signer new.pub") == (1, "rejected: the bundle is not signed\n")
    assert run("sign m.ouro --key new")[0] == 0
    assert run(f"check m.ouro --signer other.pub --signer new.pub --digest {digest}")[0] == 0
    assert '"reason": "signature"' in run("check m.ouro --signer other.pub --json")[1]
    assert run("check m.ouro --signer new")[0] == run("check m.ouro --signer absent")[0] == 2
    assert digest in (shown := run("inspect m.ouro")[1]) and text("new").split()[3] in shown
    np.savetxt("keys.txt", [1], "%d")
    for line in [
        "inspect m.ouro",
        "predict m.ouro keys.txt",
        "require m.ouro keys.txt -o out",
        "export m.ouro --to c -o out.c",
        "report m.ouro -o out",
        "sign m.ouro --key ours",
        f"index lookup {KINDS['index'][0]} keys.txt keys.txt",
        f"filter query {KINDS['filter'][0]} keys.txt",
        f"filter insert {KINDS['filter'][0]} keys.txt -o out",
    ]:
        status, said = run(f"{line} --signer other.pub")
        assert status == 1 and "not signed" in said, line

    Path("false.ouro").write_bytes(reworded(MODEL.read_bytes(), '"bound":1.47', '"bound":1.46'))
    assert run("sign false.ouro --key new")[0] == 1
    for kind in ("index", "filter"):
        assert run(f"sign {KINDS[kind][0]} --key new -o signed")[0] == 0
        assert run("check signed --signer new.pub")[0] == 0


def test_ouro_check():
    def status(*words):
        command = [installation.prefix() / "bin/ouro-check", *words]
        return subprocess.run(command, capture_output=True).returncode

    Path("m.ouro").write_bytes(sign(model := load(MODEL), "ours"))
    both = "--signer", "ours.pub", "--signer", "other.pub"
    assert status("m.ouro", *both, "--digest", model.digest) == 0
    assert status(MODEL, *both) == status("m.ouro", "--signer", "other.pub") == 1
    assert status("m.ouro", "--digest", "0" * 64) == 1
    assert status("m.ouro", "--signer", "ours") == status("m.ouro", "--digest", "") == 2
