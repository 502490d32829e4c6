"""What only the keyring can tell of steps: the key that each one's `from` selects, and which are internal."""

from collections.abc import Mapping

from tronplan.errors import InputError, Problem
from tronplan.keys.keyring import Keyring
from tronplan.model.intent import Intent, SigningKey, Step
from tronplan.tron.address import Address


def with_senders(intent: Intent, names: Mapping[int, object], wallets: Keyring) -> Intent:
    """`names` has the steps' `from`, by number. It may derive a whole range, so keep it off the event loop."""
    keys: dict[Address, SigningKey] = {intent.sender: intent.key} if intent.key else {}
    for number, name in names.items():
        step, key = intent.steps[number - 1], wallets.key_named(name)
        sender = intent.sender_of(step)
        if key and _identity(keys.setdefault(sender, key)) != _identity(key):
            message = f"{key.wallet} and {keys[sender].wallet} are two keys of one account; a plan can use only one"
            raise InputError.of([Problem("VALIDATION_ERROR", message, number, "from", step.row)])

    def completed(step: Step) -> Step:
        is_to_wallet, sender = step.payee in wallets.accounts, intent.sender_of(step)
        if not (step.sender or is_to_wallet):
            return step
        derived = None if sender in wallets.accounts else wallets.derived(sender)
        key = keys.get(sender) or (derived.key if derived else None)
        is_internal = is_to_wallet and derived is not None
        return step.model_copy(update={"key": key if step.sender else None, "is_internal": is_internal})

    return intent.model_copy(update={"key": keys.get(intent.sender), "steps": tuple(map(completed, intent.steps))})


def _identity(key: SigningKey) -> tuple[int, Address | None]:
    return key.permission_id, key.address
