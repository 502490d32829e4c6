"""An encrypted key or phrase in the Web3 Secret Storage format (version 3), as we, wallet-cli and TronLink write it."""

import json
import secrets
import unicodedata
import uuid
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tronplan.errors import ConfigError, InputError
from tronplan.keys.bip32 import ExtendedKey
from tronplan.keys.phrase import Phrase
from tronplan.keys.signer import KeySigner, is_key
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak
from tronplan.tron.imports import import_keeping_recursion_limit

MAX_KEY_FILE_BYTES = 64 * 1024
MAX_SCRYPT_WORK = 2**23  # n times r times p. Wallets use 2**21 at most; this much takes up to 1 GiB.
MAX_PBKDF2_ROUNDS = 10_000_000
_SCRYPT = {"dklen": 32, "n": 2**18, "r": 8, "p": 1}


class WrongPassphrase(ConfigError):
    pass


@dataclass(frozen=True)
class KeyFile:
    address: Address  # As the file states it. Only `decrypt` proves that it is the key's.
    xpub: ExtendedKey | None  # Likewise. Our files of a phrase state it, so that the addresses need no passphrase.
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
        return cls(address, _stated_xpub(fields, address), fields)

    def decrypt(self, passphrase: str) -> bytes | Phrase:
        """It takes about a second. Other wallets encrypt with the passphrase as it was typed, so that is tried too."""
        for password in dict.fromkeys([_password(passphrase), passphrase.encode(errors="surrogateescape")]):
            try:
                secret: bytes = _eth_keyfile().decode_keyfile_json(self._fields, password)
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError) as error:
                if str(error) == "MAC mismatch":
                    continue
                raise _unreadable() from None
            held = _key_or_phrase(secret)
            if first_signer(held).address != str(self.address):
                raise ConfigError(f"it states the address {self.address}, which is not its key's")
            return held
        raise WrongPassphrase("the passphrase does not unlock it")


def first_signer(held: bytes | Phrase) -> KeySigner:
    return KeySigner(held.first_secret if isinstance(held, Phrase) else held)


def encrypt(held: bytes | Phrase, passphrase: str) -> bytes:
    if isinstance(held, Phrase):
        return json.dumps(_phrase_file(held, _password(passphrase))).encode()
    return json.dumps(_eth_keyfile().create_keyfile_json(held, _password(passphrase), kdf="scrypt")).encode()


def _phrase_file(phrase: Phrase, password: bytes) -> dict[str, Any]:
    """The phrase as text in a key's place, as TronLink stores one. eth-keyfile reads that, but writes only keys."""
    from Crypto.Cipher import AES
    from Crypto.Protocol.KDF import scrypt

    salt, iv = secrets.token_bytes(32), secrets.token_bytes(16)
    key: Any = scrypt(password, salt, _SCRYPT["dklen"], _SCRYPT["n"], _SCRYPT["r"], _SCRYPT["p"])  # type: ignore[arg-type]
    ciphertext = AES.new(key[:16], AES.MODE_CTR, nonce=b"", initial_value=iv).encrypt(phrase.text.encode())
    crypto = {
        "cipher": "aes-128-ctr",
        "cipherparams": {"iv": iv.hex()},
        "ciphertext": ciphertext.hex(),
        "kdf": "scrypt",
        "kdfparams": {**_SCRYPT, "salt": salt.hex()},
        "mac": keccak(key[16:] + ciphertext).hex(),
    }
    address = first_signer(phrase).address
    return {"version": 3, "id": str(uuid.uuid4()), "address": address, "xpub": phrase.account.xpub, "crypto": crypto}


def _stated_xpub(fields: dict[str, Any], address: Address) -> ExtendedKey | None:
    try:
        xpub = ExtendedKey.from_xpub(fields["xpub"]) if "xpub" in fields else None
    except (ValueError, AttributeError):
        raise ConfigError("its xpub cannot be read") from None
    if xpub and (xpub.depth != 3 or xpub.descendant(0, 0).address != address):
        raise ConfigError("its xpub is not that of its address")
    return xpub


def _key_or_phrase(secret: bytes) -> bytes | Phrase:
    if secret.startswith(b"m/44'"):
        raise ConfigError("it holds no private key, but the path of one that stays in a Ledger")
    try:
        return secret if is_key(secret) else Phrase.parse(secret.decode(errors="replace"), "it")
    except ConfigError:
        raise ConfigError("it holds no private key and no recovery phrase") from None


def _unreadable() -> ConfigError:
    return ConfigError("its encrypted part cannot be read")


def _password(passphrase: str) -> bytes:
    # Keyboards and systems compose an accented letter in different ways; each must unlock the same file.
    return unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")


def _eth_keyfile() -> ModuleType:
    """Imported on first use: it takes a second."""
    return import_keeping_recursion_limit("eth_keyfile")
