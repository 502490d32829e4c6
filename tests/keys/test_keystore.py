import hashlib
import json
import os
import stat
import subprocess
import sys

import pytest

from tronplan.errors import ConfigError
from tronplan.keys.keystore import Keystore
from tronplan.keys.signer import KeySigner
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak, sha256
from tronplan.tron.imports import import_keeping_recursion_limit

SECRET = sha256(b"tronplan sandbox 1")
ADDRESS = KeySigner(SECRET).address
PASSPHRASE = "caf\u00e9 au lait"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, because each use of scrypt takes a second."""
    folder = tmp_path_factory.mktemp("home") / "keys"
    assert str(Keystore(folder).add("main", SECRET, PASSPHRASE)) == ADDRESS
    return folder


def altered_copy(folder, tmp_path, **fields):
    (tmp_path / "main.json").write_text(json.dumps(json.loads((folder / "main.json").read_text()) | fields))
    return Keystore(tmp_path)


def test_the_passphrase_unlocks_the_key_however_its_accents_are_composed(folder):
    assert Keystore(folder).unlock("main", "cafe\u0301 au lait").address == ADDRESS


def test_names_and_addresses_need_no_passphrase(folder):
    assert Keystore(folder).names() == ["main"]
    assert str(Keystore(folder).address("main")) == ADDRESS


def test_the_file_is_private_and_encrypted_with_scrypt(folder):
    text = (folder / "main.json").read_text()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "main.json").stat().st_mode) == 0o600
    assert json.loads(text)["crypto"]["kdf"] == "scrypt"
    assert SECRET.hex() not in text


def test_a_wrong_passphrase_is_named_as_such(folder):
    with pytest.raises(ConfigError, match=r"^the passphrase does not unlock the wallet 'main'$"):
        Keystore(folder).unlock("main", "tea")


def test_a_key_is_never_overwritten(folder):
    before = (folder / "main.json").read_bytes()
    with pytest.raises(ConfigError, match="already a wallet called 'main'"):
        Keystore(folder).create("main", "another")
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


def test_an_address_that_is_not_the_keys_is_caught_on_unlock(folder, tmp_path):
    with pytest.raises(ConfigError, match="not its key's"):
        altered_copy(folder, tmp_path, address="11" * 20).unlock("main", PASSPHRASE)


@pytest.mark.parametrize("fields", [{"crypto": {}}, {"crypto": 1}, {"version": 9}, {"address": 5}, {"address": "zz"}])
def test_a_damaged_file_is_named(folder, tmp_path, fields):
    with pytest.raises(ConfigError, match=r"main\.json is damaged"):
        altered_copy(folder, tmp_path, **fields).unlock("main", PASSPHRASE)


def test_a_missing_wallet_lists_those_that_exist(folder, tmp_path):
    with pytest.raises(ConfigError, match=r"no wallet called 'cold'.*it has main"):
        Keystore(folder).address("cold")
    assert Keystore(tmp_path / "absent").names() == []


@pytest.mark.parametrize("name", ["", "..", "../main", "a/b", "a\\b", ".hidden", "main\n", SECRET.hex()])
def test_a_name_cannot_leave_the_folder_or_be_a_key(tmp_path, name):
    keystore = Keystore(tmp_path / "keys")
    for use in (lambda: keystore.create(name, "p"), lambda: keystore.address(name), lambda: keystore.unlock(name, "p")):
        with pytest.raises(ConfigError, match="a wallet's name is"):
            use()
    assert list(tmp_path.iterdir()) == []


def test_an_empty_passphrase_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="passphrase is empty"):
        Keystore(tmp_path).create("main", "")


def test_creating_a_key_stores_it_and_leaves_the_recursion_limit_alone(tmp_path):
    script = (
        "import sys; from tronplan.keys.keystore import Keystore; limit = sys.getrecursionlimit();"
        "print(Keystore(sys.argv[1]).create('new', 'p'), sys.getrecursionlimit() - limit)"
    )
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert printed.stdout.split() == [str(Keystore(tmp_path).address("new")), "0"]


@pytest.mark.parametrize("form", [ADDRESS, Address.parse(ADDRESS).hex(), "0x" + Address.parse(ADDRESS)[1:].hex()])
def test_the_address_is_read_as_each_wallet_writes_it(folder, tmp_path, form):
    assert str(altered_copy(folder, tmp_path, address=form, name="extra").address("main")) == ADDRESS


def test_every_kind_of_unreadable_file_is_a_config_error_that_names_it(folder, tmp_path):
    sound = (folder / "main.json").read_text()
    contents = {
        "empty": "",
        "cut": sound[:100],
        "list": "[]",
        "deep": "[" * 50_000,
        "large": sound + " " * 70_000,
        "typo": json.dumps(json.loads(sound) | {"address": ADDRESS[:-1] + "1"}),
        "keyless": json.dumps({"address": ADDRESS}),
        "costly": sound.replace('"n": 262144', f'"n": {2**40}'),
    }
    for name, content in (contents | {"sound": sound}).items():
        (tmp_path / f"{name}.json").write_text(content)
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "link.json").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.json")
    names = {*contents, "folder", "link", "pipe"}
    assert Keystore(tmp_path).unreadable().keys() == names
    for name in names:
        with pytest.raises(ConfigError, match=rf"{name}\.json is damaged"):
            Keystore(tmp_path).address(name)


def test_another_wallets_file_opens_with_the_passphrase_as_typed_and_must_hold_a_key(tmp_path):
    typed, eth_keyfile = "m\u00b2 \ufb01ne", import_keeping_recursion_limit("eth_keyfile")
    fields = eth_keyfile.create_keyfile_json(SECRET, typed.encode(), iterations=2)
    (tmp_path / "main.json").write_text(json.dumps(fields))
    assert Keystore(tmp_path).unlock("main", typed).address == ADDRESS

    crypto, text = fields["crypto"], b"m/44'/195'/0'/0/0"
    derived = hashlib.pbkdf2_hmac("sha256", typed.encode(), bytes.fromhex(crypto["kdfparams"]["salt"]), 2)
    crypto |= {"ciphertext": text.hex(), "mac": keccak(derived[16:] + text).hex()}
    (tmp_path / "main.json").write_text(json.dumps(fields))
    with pytest.raises(ConfigError, match="holds no private key"):
        Keystore(tmp_path).unlock("main", typed)
