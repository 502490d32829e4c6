"""A folder of encrypted keys: one file for each wallet, in the Web3 Secret Storage format (version 3, scrypt)."""

import json
import os
import re
import secrets
import tempfile
import unicodedata
from pathlib import Path
from types import ModuleType
from typing import Any

from tronplan.errors import ConfigError
from tronplan.keys.signer import KEY_BYTES, KeySigner, is_key
from tronplan.tron.address import Address
from tronplan.tron.imports import import_keeping_recursion_limit

# Short enough that a private key pasted in a name's place is never written out as a file's name.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


class Keystore:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)

    def create(self, name: str, passphrase: str) -> Address:
        """Make a new random key and store it."""
        while not is_key(secret := secrets.token_bytes(KEY_BYTES)):
            pass
        return self.add(name, secret, passphrase)

    def add(self, name: str, secret: bytes, passphrase: str) -> Address:
        """Store a key under a name that is not yet taken."""
        path = self._path(name)
        address = Address.parse(KeySigner(secret).address)
        if not passphrase:
            raise ConfigError("the passphrase is empty", remedy="Choose a passphrase; it is all that guards the key.")
        keyfile = _eth_keyfile().create_keyfile_json(secret, _password(passphrase), kdf="scrypt")
        try:
            _write_new(path, json.dumps(keyfile).encode())
        except OSError as error:
            if isinstance(error, FileExistsError) and os.path.lexists(path):
                raise ConfigError(
                    f"there is already a wallet called {name!r}, and a key is never overwritten",
                    remedy="Choose another name.",
                ) from None
            raise ConfigError(f"cannot write {path}: {error.strerror}") from None
        return address

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json") if _NAME.fullmatch(path.stem))

    def address(self, name: str) -> Address:
        """The address that the file states. Only `unlock` proves that it is the key's."""
        return self._read(name)[0]

    def unlock(self, name: str, passphrase: str) -> KeySigner:
        """Decrypt a key, which takes about a second."""
        address, keyfile = self._read(name)
        try:
            secret = _eth_keyfile().decode_keyfile_json(keyfile, _password(passphrase))
        except (ValueError, TypeError, LookupError, NotImplementedError) as error:
            if str(error) != "MAC mismatch":
                raise self._damaged(name, "its encrypted part cannot be read") from None
            raise ConfigError(
                f"the passphrase does not unlock the wallet {name!r}", remedy="Check TRONPLAN_PASSPHRASE."
            ) from None
        if not is_key(secret) or (signer := KeySigner(secret)).address != str(address):
            raise self._damaged(name, f"it states the address {address}, which is not its key's")
        return signer

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise ConfigError(
                "a wallet's name is 1 to 40 letters, digits, '-' or '_', and starts with a letter or a digit",
                remedy="Choose a name such as treasury.",
            )
        return self._folder / f"{name}.json"

    def _read(self, name: str) -> tuple[Address, dict[str, Any]]:
        path = self._path(name)
        try:
            keyfile = json.loads(path.read_bytes())
            return Address.from_hex(keyfile["address"]), keyfile
        except FileNotFoundError:
            raise ConfigError(
                f"there is no wallet called {name!r} in {self._folder}; it has {', '.join(self.names()) or 'none'}",
                remedy="Make one with `tronplan wallet new`, or bring a key with `tronplan wallet import`.",
            ) from None
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, TypeError, LookupError, AttributeError):
            raise self._damaged(name, "it is not a key file with an address") from None

    def _damaged(self, name: str, fault: str) -> ConfigError:
        return ConfigError(f"{self._path(name)} is damaged: {fault}", remedy="Restore the file from a backup.")


def _password(passphrase: str) -> bytes:
    # Keyboards and systems compose an accented letter in different ways; each must unlock the same file.
    return unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")


def _write_new(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, is private from its first byte, and replaces nothing."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.link(draft, path)  # Unlike a rename, it fails if the name is taken.
    finally:
        Path(draft).unlink()
    if os.name == "posix":  # The address is about to be funded, so the file's name must outlast a power cut too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _eth_keyfile() -> ModuleType:
    """Imported on first use: it takes a second."""
    return import_keeping_recursion_limit("eth_keyfile")
