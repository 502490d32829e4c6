"""The six actions, one file each. Every one can `parse` its parameters and `describe` itself.

Those that send a transaction can also `prepare` it, `diagnose` why it failed, and `judge` its receipt, which is the
same whether our ledger or the chain wrote it. `judge` gives what the receipt says was delivered, which may be untrue.
"""

from typing import Any

from tronplan.actions import approve, buy_resource, call_contract, swap, transfer_trc20, transfer_trx

ACTIONS: dict[str, Any] = {
    "transfer_trx": transfer_trx,
    "transfer_trc20": transfer_trc20,
    "swap": swap,
    "approve": approve,
    "call_contract": call_contract,
    "buy_resource": buy_resource,
}
