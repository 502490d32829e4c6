"""A folder of encrypted keys: one file for each wallet, in the Web3 Secret Storage format (version 3, scrypt)."""

import os
import re
import secrets
import tempfile
from pathlib import Path

from tronplan.errors import ConfigError
from tronplan.keys.bip32 import ExtendedKey
from tronplan.keys.keyfile import MAX_KEY_FILE_BYTES, KeyFile, WrongPassphrase, encrypt, first_signer
from tronplan.keys.phrase import Phrase
from tronplan.keys.signer import KEY_BYTES, KeySigner, is_key
from tronplan.tron.address import Address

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

    def add(self, name: str, secret: bytes | Phrase, passphrase: str) -> Address:
        """Store a key or a recovery phrase under a name that is not yet taken."""
        path = self._path(name)
        address = Address.parse(first_signer(secret).address)
        if not passphrase:
            raise ConfigError("the passphrase is empty", remedy="Choose a passphrase; it is all that guards the key.")
        content = encrypt(secret, passphrase)
        try:
            _write_new(path, content)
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
        return self._read(name).address

    def xpub(self, name: str) -> ExtendedKey | None:
        """The one that the file of a recovery phrase states."""
        return self._read(name).xpub

    def unreadable(self) -> dict[str, ConfigError]:
        """The names whose files cannot be used, each with the cause."""
        faults = {}
        for name in self.names():
            try:
                self._read(name)
            except ConfigError as error:
                faults[name] = error
        return faults

    def unlock(self, name: str, passphrase: str) -> KeySigner:
        """Decrypt a key, which takes about a second. Of a recovery phrase, it gives the first key."""
        return first_signer(self._decrypt(name, passphrase))

    def phrase(self, name: str, passphrase: str) -> Phrase:
        if not isinstance(held := self._decrypt(name, passphrase), Phrase):
            raise self._damaged(name, "it states an xpub, and holds no recovery phrase")
        return held

    def _decrypt(self, name: str, passphrase: str) -> bytes | Phrase:
        keyfile = self._read(name)
        try:
            return keyfile.decrypt(passphrase)
        except WrongPassphrase:
            raise ConfigError(
                f"the passphrase does not unlock the wallet {name!r}", remedy="Check TRONPLAN_PASSPHRASE."
            ) from None
        except ConfigError as error:
            raise self._damaged(name, error.message) from None

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise ConfigError(
                "a wallet's name is 1 to 40 letters, digits, '-' or '_', and starts with a letter or a digit",
                remedy="Choose a name such as treasury.",
            )
        return self._folder / f"{name}.json"

    def _read(self, name: str) -> KeyFile:
        path = self._path(name)
        if os.path.lexists(path) and not os.path.isfile(path):  # noqa: PTH113  Opening a pipe would never return.
            raise self._damaged(name, "it is neither a file nor a link to one")
        try:
            with path.open("rb") as file:
                return KeyFile.parse(file.read(MAX_KEY_FILE_BYTES + 1))
        except FileNotFoundError:
            raise ConfigError(
                f"there is no wallet called {name!r} in {self._folder}; it has {', '.join(self.names()) or 'none'}",
                remedy="Make one with `tronplan wallet new`, or bring a key with `tronplan wallet import`.",
            ) from None
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        except ConfigError as error:
            raise self._damaged(name, error.message) from None

    def _damaged(self, name: str, fault: str) -> ConfigError:
        return ConfigError(f"{self._path(name)} is damaged: {fault}", remedy="Restore the file from a backup.")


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
