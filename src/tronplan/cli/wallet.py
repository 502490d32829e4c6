"""`tronplan wallet new` and `import`: keys go in through a hidden prompt, standard input or a key file."""

import sys
from pathlib import Path

from rich.console import Group

from tronplan.cli import asking, output
from tronplan.config.contacts import check_contacts
from tronplan.config.loading import Config, load_config
from tronplan.config.networks import SANDBOX
from tronplan.errors import ConfigError, InputError
from tronplan.keys.keyfile import MAX_KEY_FILE_BYTES, KeyFile, WrongPassphrase
from tronplan.keys.keyring import DEFAULT_NAME, KEY_VARIABLE, keystore_of
from tronplan.keys.phrase import Phrase, is_like_phrase
from tronplan.keys.signer import parse_key
from tronplan.model.settings import WalletSettings
from tronplan.tron.address import Address
from tronplan.tron.text import decoded

FILE_PASSPHRASE_VARIABLE = "TRONPLAN_IMPORT_PASSPHRASE"


def new(name: str, *, as_phrase: bool = False) -> None:
    config = _config_without(name)
    keystore, passphrase, phrase = keystore_of(config), _new_passphrase(config), Phrase.new() if as_phrase else None
    address = keystore.add(name, phrase, passphrase) if phrase else keystore.create(name, passphrase)
    _tell(config, name, address, phrase)


def bring(name: str) -> None:
    """In a name's place may stand a key file: no name has a dot or a slash."""
    file = Path(name) if "." in name or "/" in name else None
    name = DEFAULT_NAME if file else name
    config = _config_without(name, "`tronplan wallet import NAME < FILE` gives it another name." if file else None)
    if file:
        key = _held_in(config, _content_of(file), "The file")
    elif asking.has_terminal():
        key = _key_or_phrase(asking.secret("Private key or recovery phrase (hidden): "), "The answer")
    elif (content := sys.stdin.buffer.read(MAX_KEY_FILE_BYTES + 1)).strip():
        key = _held_in(config, content, "Standard input")
    elif text := config.secret(KEY_VARIABLE) or "":
        key = parse_key(text, KEY_VARIABLE)
    else:
        raise InputError("No key was given.", remedy=f"Use a terminal, pipe the key in, or set {KEY_VARIABLE}.")
    address = keystore_of(config).add(name, key, _new_passphrase(config))
    _tell(config, name, address, word_count=len(key.text.split()) if isinstance(key, Phrase) else 0)


def _held_in(config: Config, content: bytes, source: str) -> bytes | Phrase:
    text = decoded(content)
    return _key_in_file(config, content) if "{" in text else _key_or_phrase(text, source)


def _key_or_phrase(text: str, source: str) -> bytes | Phrase:
    return Phrase.parse(text, source) if is_like_phrase(text) else parse_key(text, source)


def _content_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_KEY_FILE_BYTES + 1)
    except OSError as error:  # The path is not repeated, in case it holds a key.
        remedy = "Give a key file's path, or a wallet's name with no dot or slash."
        raise InputError(f"The key file cannot be read: {error.strerror}.", remedy=remedy) from None


def _key_in_file(config: Config, content: bytes) -> bytes | Phrase:
    try:
        keyfile = KeyFile.parse(content)
        passphrase = config.secret(FILE_PASSPHRASE_VARIABLE) or config.secret(asking.PASSPHRASE_VARIABLE)
        if passphrase is None and asking.has_terminal():
            passphrase = asking.secret("Passphrase of the key file: ")
        return keyfile.decrypt(passphrase or "")
    except ConfigError as error:
        remedy = "Export the private key from its wallet, and import that."
        if isinstance(error, WrongPassphrase):
            remedy = f"Set {FILE_PASSPHRASE_VARIABLE} to the passphrase of that file."
        raise ConfigError(f"The key file cannot be imported: {error.message}.", remedy=remedy) from None


def _config_without(name: str, remedy: str | None = None) -> Config:
    """A name that is taken is refused before anything is typed."""
    config = load_config()
    check_contacts(config.settings, [name])
    config.make_home()
    if name in keystore_of(config).names():
        message = f"There is already a wallet called {name!r}, and a key is never overwritten."
        raise ConfigError(message, remedy=remedy or "Choose another name.")
    return config


def _tell(
    config: Config, name: str, address: Address, new_phrase: Phrase | None = None, *, word_count: int = 0
) -> None:
    file = config.home / "keys" / f"{name}.json"
    result = {"network": config.settings.network, "name": name, "address": str(address), "file": str(file)}
    notes = ["Back up that file and its passphrase: without both, the funds are lost."]
    if new_phrase:
        result["phrase"] = new_phrase.text
        notes = [
            f"{new_phrase.text}\n",
            "Write this phrase down: it is shown only now, and it opens the wallet.",
        ]
    if word_count:  # A prompt reads one line, and half of a long phrase can be a valid one.
        notes.append(f"The phrase has {word_count} words. Check that your wallet shows the same address for it.")
    if keystore_of(config).xpub(name) and not config.settings.wallets.get(name, WalletSettings()).is_derived:
        notes.append(f"That is the phrase's first address. For more, set `count` under [wallets.{name}].")
    elif config.settings.wallets.get(name, WalletSettings()).path:
        notes.append("That is the first address on TronLink's path. `tronplan wallet show` gives the one on yours.")
    if config.secret(KEY_VARIABLE) and name == (config.settings.wallet or DEFAULT_NAME):
        notes.append(f"While {KEY_VARIABLE} is set, it is used instead.")
    elif config.settings.network == SANDBOX:
        notes.append("The network is still the sandbox, where plans now come from your wallets, not its funded one.")
    output.show(
        result,
        lambda: Group(*map(output.Lines, [f"Wallet   {name}\nAddress  {address}\nKey      {file}\n", *notes])),
    )


def _new_passphrase(config: Config) -> str:
    if passphrase := config.secret(asking.PASSPHRASE_VARIABLE):
        return passphrase
    if not asking.has_terminal():
        raise ConfigError("A key needs a passphrase.", remedy=f"Use a terminal, or set {asking.PASSPHRASE_VARIABLE}.")
    passphrase = asking.secret("New passphrase: ")
    if passphrase != asking.secret("The same again: "):
        raise InputError("The two passphrases differ.", remedy="Nothing was stored. Try again.")
    return passphrase
