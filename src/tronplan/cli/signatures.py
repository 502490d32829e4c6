"""`tronplan signatures`: export, sign on another machine, and import."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Group

from tronplan.cli import asking, exits, following, output
from tronplan.cli.session import ask, in_service
from tronplan.cli.views.transactions import described, total, transactions_view
from tronplan.config.loading import Config, load_config
from tronplan.config.networks import SANDBOX
from tronplan.errors import InputError
from tronplan.keys.keyring import Keyring
from tronplan.keys.wallet import Wallet
from tronplan.model.clock import expiry_text
from tronplan.operations.plans import get_intent
from tronplan.operations.service import Service
from tronplan.operations.signatures import export_transactions, import_signatures
from tronplan.plans.status import Report
from tronplan.tron import portable
from tronplan.tron.text import counted
from tronplan.tron.transaction import Transaction


def export(plan_id: str, valid_seconds: int | None, *, as_hex: bool) -> None:
    output.reserve_stdout()
    transactions = ask(export_transactions, {"plan_id": plan_id, "valid_seconds": valid_seconds})
    output.write(portable.write(transactions, as_hex=as_hex and not output.is_json()))
    until = expiry_text(transactions[0].raw.expiration)
    lead = f"Exported {counted(len(transactions), 'transaction')}, valid until {until}."
    output.say(output.Lines(f"{lead} Whoever gathers enough signatures can send them."), stderr=True)


def sign(file: str, wallet_name: str | None, *, yes: bool) -> None:
    """It opens no node and no database."""
    config, path = load_config(), Path(file)
    if file == "-":
        raise InputError("The signature is written into the file, so give its path.", remedy="Nothing was signed.")
    content = _content(file)
    transactions, keys = portable.read_file(file, content), _keys(config, wallet_name)
    facts = [described(each, config) for each in transactions]
    names = " and ".join(str(each.key_address) for each in keys)
    view = transactions_view(facts, total(transactions, config))
    if not yes and asking.has_terminal():
        asking.confirm(view, f"Sign {counted(len(facts), 'transaction')} as {names}?")
    else:
        output.say(view)
        if not yes:
            message = "There is no terminal to ask at, and --yes was not given."
            raise InputError(message, code="CONFIRMATION_REQUIRED", remedy="Nothing was signed.")
    if not all(each.open_signer for each in keys):
        keys = _keys(asking.with_passphrase(config, keys[0].name), wallet_name)
    _replace(path, portable.write([_signed(each, keys) for each in transactions], as_hex=portable.is_hex(content)))
    result = {"file": file, "signed_by": [str(each.key_address) for each in keys], "transactions": facts}
    output.show(result, lambda: Group("", output.Lines(f"Signed as {names}, in {file}.")))


def bring(plan_id: str, files: Sequence[str]) -> NoReturn:
    config, transactions = load_config(), [each for file in files for each in portable.read_file(file, _content(file))]
    sender = ask(get_intent, {"plan_id": plan_id}, config).from_

    async def work(service: Service) -> Report:
        report = await import_signatures(service, {"plan_id": plan_id, "transactions": transactions})
        return await following.until_interrupted(service, report)

    report = in_service(work, asking.unlocked(config, sender), engine="on")
    following.show_report(report)
    raise typer.Exit(exits.DONE if report.status == "awaiting_signatures" else exits.of_status(report.status))


def _keys(config: Config, name: str | None) -> list[Wallet]:
    keyring = Keyring(config)
    wallet = keyring.default if name is None else keyring.named(name)
    keys = _own_keys(wallet) if wallet else []
    if name is None and wallet and wallet.name == SANDBOX and SANDBOX not in keyring.by_name:
        raise InputError("This machine has no wallet.", remedy="Add your key with `tronplan wallet import`.")
    if not keys:
        usable = [each for each, wallet in keyring.by_name.items() if _own_keys(wallet)]
        remedy = f"Choose a wallet with --wallet. Those with a key here are: {', '.join(usable) or 'none'}."
        raise InputError(f"There is no key for {'that' if name else 'the default'} wallet here.", remedy=remedy)
    return keys


def _own_keys(wallet: Wallet) -> list[Wallet]:
    return [each for each in wallet.keys if not (each.is_watch_only or each.has_only_xpub)]


def _signed(transaction: Transaction, keys: Sequence[Wallet]) -> Transaction:
    """A second signature of one key would spoil it."""
    new = [each.signature(transaction.txid) for each in keys if each.key_address not in transaction.signers]
    if len(transaction.signatures) + len(new) > portable.MAX_SIGNATURES:
        raise InputError("It would have more signatures than a node takes.", remedy="Nothing was signed.")
    return transaction.signed_with([*transaction.signatures, *new])


def _content(file: str) -> bytes:
    try:
        if file == "-":
            return sys.stdin.buffer.read(portable.MAX_FILE_BYTES + 1)
        with Path(file).open("rb") as stream:
            return stream.read(portable.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.", remedy="Nothing was signed or kept.") from None


def _replace(path: Path, text: str) -> None:
    """Whole or not at all, since it may hold the only copy of another's signature."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.resolve().parent, prefix=".", suffix=".tmp")
        try:
            with os.fdopen(descriptor, "w") as stream:
                stream.write(text)
            Path(draft).chmod(path.stat().st_mode & 0o777)
            Path(draft).replace(path.resolve())
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.", remedy="Nothing was signed.") from None
