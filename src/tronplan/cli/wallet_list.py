"""`tronplan wallet show`, `addresses` and `xpub`: what can be told of the wallets without giving a key away."""

from typing import Any

from rich.console import Group, RenderableType

from tronplan.cli import output
from tronplan.cli.views import components
from tronplan.config.loading import Config, load_config
from tronplan.errors import InputError
from tronplan.keys.derivation import Derivation
from tronplan.keys.joint import JointWallet
from tronplan.keys.keyring import DEFAULT_NAME, Keyring, keystore_of
from tronplan.keys.ranges import AddressRange
from tronplan.keys.wallet import Wallet
from tronplan.model.settings import WalletSettings
from tronplan.tron.text import counted


def show(name: str | None) -> None:
    config = load_config()
    wallets = Keyring(config)
    unreadable = keystore_of(config).unreadable() | wallets.unreadable
    listed = list(wallets.by_name.values() if name is None else filter(None, [wallets.named(name)]))
    ranges = [each for each in wallets.ranges.values() if name in (None, each.name)]
    if name is not None and not listed and not ranges:
        raise unreadable.get(name.partition("/")[0]) or _unknown(wallets)
    warnings = [f"{error.message.rstrip('.')}. {error.remedy}" for error in unreadable.values()]

    def view() -> RenderableType:
        table = components.table("Wallet", "Address", "Key")
        for wallet in listed:
            is_marked = wallet == wallets.default and wallet.name != DEFAULT_NAME
            table.add_row(wallet.name + (" (default)" if is_marked else ""), str(wallet.address), _key_text(wallet))
        for each in ranges:
            table.add_row(f"{each.name}/0 to {each.count - 1}", f"{each.address(0)}, …", _key_text(each.wallet(0)))
        lead = table if listed or ranges else "There is no wallet. `tronplan wallet new` makes one."
        return Group(lead, *(output.Lines(f"Warning: {warning}") for warning in warnings))

    rows = [_row(wallet, wallet == wallets.default) for wallet in listed]
    result = {"network": config.settings.network, **(rows[0] if name and rows else {}), "wallets": rows}
    output.show({**result, "ranges": list(map(_range_row, ranges)), "warnings": warnings}, view)


def addresses(name: str, start: int, count: int | None) -> None:
    config = load_config()
    wallets = Keyring(config)
    if (found := wallets.ranges.get(name)) is None:
        remedy = "A range is a recovery phrase or an xpub with a `count` under [wallets.NAME]."
        message = f"There is no range of that name; there are {', '.join(wallets.ranges) or 'none'}."
        raise wallets.unreadable.get(name) or InputError(message, code="NOT_FOUND", remedy=remedy)
    found.address(start)
    indexes = range(start, found.count)[:count]
    rows = [{"name": f"{name}/{index}", "index": index, "address": str(found.address(index))} for index in indexes]
    output.show(
        {"network": config.settings.network, "addresses": rows},
        lambda: output.Lines("\n".join(f"{row['name']} {row['address']}" for row in rows)),
    )


def xpub(name: str) -> None:
    config = load_config()
    if (text := _derivation(config, name).xpub) is None:
        remedy = "List the addresses with `tronplan wallet addresses`."
        raise InputError(f"No xpub covers the path of {name}, which is hardened at its index.", remedy=remedy)
    output.show({"network": config.settings.network, "name": name, "xpub": text}, lambda: output.Lines(text))


def _derivation(config: Config, name: str) -> Derivation:
    keystore, table = keystore_of(config), config.settings.wallets.get(name, WalletSettings())
    if table.is_derived or (name in keystore.names() and keystore.xpub(name)):
        return Derivation.of(name, table, config, keystore)
    if (wallets := Keyring(config)).named(name):
        raise InputError(f"{name} is a single key. Only a recovery phrase has an xpub.")
    raise _unknown(wallets)


def _unknown(wallets: Keyring) -> InputError:
    """The name is not repeated, in case it is a key."""
    names = ", ".join(wallets.listed)
    return InputError(f"There is no wallet of that name; there are {names or 'none'}.", code="NOT_FOUND")


def _key_text(wallet: Wallet) -> str:
    key = "at hand" if wallet.open_signer else "only an xpub" if wallet.has_only_xpub else "locked, or elsewhere"
    if isinstance(wallet, JointWallet):
        key = f"{counted(len(wallet.signers), 'signer')} here" + ("" if wallet.open_signer else ", locked")
    return key + (f", permission {wallet.permission_id}" if wallet.permission_id else "")


def _row(wallet: Wallet, is_default: bool) -> dict[str, Any]:
    return {
        "name": wallet.name,
        "address": str(wallet.address),
        "key_address": str(wallet.key_address),
        "permission_id": wallet.permission_id,
        "default": is_default,
        "locked": wallet.open_signer is None,
    }


def _range_row(each: AddressRange) -> dict[str, Any]:
    return {"name": each.name, "count": each.count, "first_address": str(each.address(0)), "locked": not each.can_sign}
