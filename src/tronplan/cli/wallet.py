"""`tronplan wallet`: keys go in through a hidden prompt, standard input or a key file, and never come out."""

import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Group, RenderableType

from tronplan.cli import asking, output
from tronplan.cli.views import components
from tronplan.config.contacts import check_contacts
from tronplan.config.loading import Config, load_config
from tronplan.config.networks import SANDBOX
from tronplan.errors import ConfigError, InputError
from tronplan.keys.keyfile import MAX_KEY_FILE_BYTES, KeyFile, WrongPassphrase
from tronplan.keys.keyring import DEFAULT_NAME, KEY_VARIABLE, Keyring, keystore_of
from tronplan.keys.signer import parse_key
from tronplan.tron.address import Address

FILE_PASSPHRASE_VARIABLE = "TRONPLAN_IMPORT_PASSPHRASE"


def new(name: str) -> None:
    config = _config_without(name)
    _store(config, name, lambda passphrase: keystore_of(config).create(name, passphrase))


def bring(name: str) -> None:
    """In a name's place may stand a key file: no name has a dot or a slash."""
    file = Path(name) if "." in name or "/" in name else None
    name = DEFAULT_NAME if file else name
    config = _config_without(name, "`tronplan wallet import NAME < FILE` gives it another name." if file else None)
    if file:
        key = _key_in_file(config, _content_of(file))
    elif asking.has_terminal():
        key = parse_key(asking.secret("Private key (hidden): "), "The answer")
    elif content := sys.stdin.buffer.read(MAX_KEY_FILE_BYTES + 1).strip():
        text = content.decode("utf-8-sig", "replace")
        key = _key_in_file(config, content) if "{" in text else parse_key(text, "Standard input")
    elif text := config.secret(KEY_VARIABLE) or "":
        key = parse_key(text, KEY_VARIABLE)
    else:
        raise InputError("No key was given.", remedy=f"Use a terminal, pipe the key in, or set {KEY_VARIABLE}.")
    _store(config, name, lambda passphrase: keystore_of(config).add(name, key, passphrase))


def _content_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_KEY_FILE_BYTES + 1)
    except OSError as error:  # The path is not repeated, in case it holds a key.
        remedy = "Give a key file's path, or a wallet's name with no dot or slash."
        raise InputError(f"The key file cannot be read: {error.strerror}.", remedy=remedy) from None


def _key_in_file(config: Config, content: bytes) -> bytes:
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


def show(name: str | None) -> None:
    config = load_config()
    unreadable = keystore_of(config).unreadable()
    wallets = Keyring(config)
    listed = [wallet for wallet in wallets.by_name.values() if name in (None, wallet.name)]
    if name in unreadable and not listed:
        raise unreadable[name]
    warnings = [f"{error.message}. {error.remedy}" for error in unreadable.values()]
    if name is not None and not listed:  # The name is not repeated, in case it is a key.
        names = ", ".join(wallet.name for wallet in wallets.by_name.values()) or "none"
        raise InputError(f"There is no wallet of that name; there are {names}.", code="NOT_FOUND")

    def view() -> RenderableType:
        table = components.table("Wallet", "Address", "Key")
        for wallet in listed:
            is_marked = wallet is wallets.default and wallet.name != DEFAULT_NAME
            key = "at hand" if wallet.open_signer else "locked, or elsewhere"
            key += f", permission {wallet.permission_id}" if wallet.permission_id else ""
            table.add_row(wallet.name + (" (default)" if is_marked else ""), str(wallet.address), key)
        lead = table if listed else "There is no wallet. `tronplan wallet new` makes one."
        return Group(lead, *(output.Lines(f"Warning: {warning}") for warning in warnings))

    rows = [
        {
            "name": wallet.name,
            "address": str(wallet.address),
            "key_address": str(wallet.key_address),
            "permission_id": wallet.permission_id,
            "default": wallet is wallets.default,
            "locked": wallet.open_signer is None,
        }
        for wallet in listed
    ]
    output.show({"network": config.settings.network, "wallets": rows, "warnings": warnings}, view)


def _config_without(name: str, remedy: str | None = None) -> Config:
    """A name that is taken is refused before anything is typed."""
    config = load_config()
    check_contacts(config.settings, [name])
    config.make_home()
    if name in keystore_of(config).names():
        message = f"There is already a wallet called {name!r}, and a key is never overwritten."
        raise ConfigError(message, remedy=remedy or "Choose another name.")
    return config


def _store(config: Config, name: str, add: Callable[[str], Address]) -> None:
    address, file = add(_new_passphrase(config)), config.home / "keys" / f"{name}.json"
    notes = ["Back up that file and its passphrase: without both, the funds are lost."]
    if config.secret(KEY_VARIABLE) and name == (config.settings.wallet or DEFAULT_NAME):
        notes.append(f"While {KEY_VARIABLE} is set, it is used instead.")
    elif config.settings.network == SANDBOX:
        notes.append("The network is still the sandbox, where plans now come from your wallets, not its funded one.")
    output.show(
        {"network": config.settings.network, "name": name, "address": str(address), "file": str(file)},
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
