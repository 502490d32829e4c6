"""One encrypted key in the Web3 Secret Storage format (version 3), as we, wallet-cli and TronLink write it."""

import json
import unicodedata
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tronplan.errors import ConfigError, InputError
from tronplan.keys.signer import KeySigner, is_key
from tronplan.tron.address import Address
from tronplan.tron.imports import import_keeping_recursion_limit

MAX_KEY_FILE_BYTES = 64 * 1024
MAX_SCRYPT_WORK = 2**23  # n times r times p. Wallets use 2**21 at most; this much takes up to 1 GiB.
MAX_PBKDF2_ROUNDS = 10_000_000


class WrongPassphrase(ConfigError):
    pass


@dataclass(frozen=True)
class KeyFile:
    address: Address  # As the file states it. Only `decrypt` proves that it is the key's.
    _fields: dict[str, Any]

    @classmethod
    def parse(cls, content: bytes) -> "KeyFile":
        """A ConfigError from this class says what is wrong, and leaves it to the caller to name the file."""
        if len(content) > MAX_KEY_FILE_BYTES:
            raise ConfigError(f"it is larger than {MAX_KEY_FILE_BYTES // 1024} KiB, which no key file is")
        try:
            fields = {name.lower(): value for name, value in json.loads(content).items()}
            stated = fields["address"]
            address = Address.parse(stated) if stated.startswith("T") else Address.from_hex(stated)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, InputError):
            raise ConfigError("it is not a key file with an address") from None
        try:
            crypto, costs = fields["crypto"], fields["crypto"]["kdfparams"]
            if fields["version"] != 3 or crypto["cipher"] != "aes-128-ctr":
                raise ConfigError("it is not of version 3 with the cipher aes-128-ctr")
            if crypto["kdf"] == "scrypt":
                is_costly = int(costs["n"]) * int(costs["r"]) * int(costs["p"]) > MAX_SCRYPT_WORK
            else:
                is_costly = costs["c"] > MAX_PBKDF2_ROUNDS
            if is_costly or costs["dklen"] > 1024:
                raise ConfigError("decrypting it would take more time or memory than any wallet asks for")
        except (ValueError, TypeError, LookupError, OverflowError):
            raise _unreadable() from None
        return cls(address, fields)

    def decrypt(self, passphrase: str) -> bytes:
        """It takes about a second. Other wallets encrypt with the passphrase as it was typed, so that is tried too."""
        for password in dict.fromkeys([_password(passphrase), passphrase.encode(errors="surrogateescape")]):
            try:
                secret: bytes = _eth_keyfile().decode_keyfile_json(self._fields, password)
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError) as error:
                if str(error) == "MAC mismatch":
                    continue
                raise _unreadable() from None
            if not is_key(secret):
                raise ConfigError("it holds no private key, but perhaps a recovery phrase or a Ledger's path")
            if KeySigner(secret).address != str(self.address):
                raise ConfigError(f"it states the address {self.address}, which is not its key's")
            return secret
        raise WrongPassphrase("the passphrase does not unlock it")


def encrypt(secret: bytes, passphrase: str) -> bytes:
    return json.dumps(_eth_keyfile().create_keyfile_json(secret, _password(passphrase), kdf="scrypt")).encode()


def _unreadable() -> ConfigError:
    return ConfigError("its encrypted part cannot be read")


def _password(passphrase: str) -> bytes:
    # Keyboards and systems compose an accented letter in different ways; each must unlock the same file.
    return unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")


def _eth_keyfile() -> ModuleType:
    """Imported on first use: it takes a second."""
    return import_keeping_recursion_limit("eth_keyfile")
