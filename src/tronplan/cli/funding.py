"""`tronplan sandbox fund` and `tronplan sandbox treasury`."""

from tronplan.cli import output
from tronplan.cli.session import in_service
from tronplan.config.loading import Config, load_config
from tronplan.config.networks import EMBEDDED_URL, SANDBOX
from tronplan.config.sandbox_accounts import NOTE, USDD, USDT
from tronplan.errors import InputError
from tronplan.operations.service import Service
from tronplan.sandbox import faucet
from tronplan.tron.amounts import TRX_DECIMALS, to_base_units, to_whole
from tronplan.tron.portable import MAX_SIGNATURES

_DECIMALS = {"TRX": TRX_DECIMALS, "USDT": 6, "USDD": 18}


def _sandbox_config() -> Config:
    config = load_config()
    if config.network.full_node != EMBEDDED_URL and config.network.note != NOTE:
        remedy = f'Set network = "{SANDBOX}" in the configuration, or use one from `sandbox serve --write-config`.'
        message = f"Only the sandbox gives funds away, and the network in use is {config.settings.network}."
        raise InputError(message, remedy=remedy)
    return config


def treasury(holders: list[str], threshold: int) -> None:
    config = _sandbox_config()

    async def make(service: Service) -> None:
        keys = [service.runtime.wallets.find(each) for each in holders]
        if not threshold <= len(set(keys)) == len(keys) <= MAX_SIGNATURES:
            raise InputError(f"Give up to {MAX_SIGNATURES} different keys, and at least the threshold of {threshold}.")
        address = await faucet.shared_account(service.runtime.node, threshold, keys)
        result = {"network": config.settings.network, "note": NOTE, "address": str(address), "permission_id": 2}
        table = f'[wallets.treasury]\naddress = "{address}"\npermission_id = 2\nsigners = []'
        lead = f"Made an empty {threshold}-of-{len(keys)} account. Add it to the configuration:"
        output.show(result, lambda: output.Lines(f"{lead}\n\n{table}\n\n{NOTE}"))

    in_service(make, config)


def fund(account: str | None, wanted: dict[str, str]) -> None:
    """`wanted` has whole units of TRX, USDT and USDD."""
    config = _sandbox_config()
    amounts = {symbol: to_base_units(whole, _DECIMALS[symbol]) for symbol, whole in wanted.items()}
    sent = {symbol: to_whole(amount, _DECIMALS[symbol]) for symbol, amount in amounts.items() if amount}
    if not sent:
        raise InputError("Every amount is 0, so there is nothing to send.", code="INVALID_AMOUNT")

    async def send(service: Service) -> None:
        address = service.runtime.wallets.find(account)
        tokens = {USDT: amounts["USDT"], USDD: amounts["USDD"]}
        txids = [txid.hex() for txid in await faucet.fund(service.runtime.node, address, amounts["TRX"], tokens)]
        output.show(
            {
                "status": "funded",
                "network": config.settings.network,
                "note": NOTE,
                "address": str(address),
                "sent": sent,
                "txids": txids,
            },
            lambda: output.Lines(
                f"Sent {', '.join(f'{n} {symbol}' for symbol, n in sent.items())} to {address}.\n{NOTE}"
            ),
        )

    in_service(send, config)
