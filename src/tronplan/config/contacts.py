"""The operator's names for addresses. A name may mean only one thing, since it decides who is paid."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tronplan.errors import ConfigError
from tronplan.model.names import contact_key
from tronplan.model.settings import Settings
from tronplan.tron.amounts import TRX

_NAME = re.compile(r"[^\W\d_][\w .'@&-]{0,59}")
_LIKE_ADDRESS = re.compile(r"[0-9A-Za-z]{25}")
_POLICY_LISTS = ("allowed_recipients", "allowed_contracts")


def with_addresses_in_policy(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Before the settings are checked, so whatever has the wrong shape is left for that to report."""
    contacts, policy = values.get("contacts"), values.get("policy")
    if not isinstance(contacts, Mapping) or not isinstance(policy, Mapping):
        return values
    by_key = {contact_key(name): address for name, address in contacts.items()}
    lists = {
        name: [by_key.get(contact_key(entry), entry) for entry in policy[name]]
        for name in _POLICY_LISTS
        if isinstance(policy.get(name), list | tuple)
    }
    return {**values, "policy": {**policy, **lists}}


def check_contacts(settings: Settings, wallet_names: Iterable[str]) -> None:
    taken = {contact_key(name): f"the {kind} {name}" for kind, name in _other_names(settings, wallet_names)}
    for name in settings.contacts:
        if not _NAME.fullmatch(name) or _LIKE_ADDRESS.search(name):  # It is not repeated, in case it is a key.
            raise ConfigError(
                "[contacts] has a name that cannot be used. A name starts with a letter, has at most 60 letters, "
                "digits, spaces and the marks _ . ' @ & -, and does not look like an address.",
                remedy='Write each contact as ali = "T…".',
            )
        if other := taken.get(contact_key(name)):
            raise ConfigError(f"The contact {name!r} has the name of {other}.", remedy="Give one of them another name.")
        taken[contact_key(name)] = f"the contact {name}"


def _other_names(settings: Settings, wallet_names: Iterable[str]) -> Iterator[tuple[str, str]]:
    yield from (("wallet", name) for name in wallet_names)
    yield from (("token", symbol) for network in settings.networks.values() for symbol in (TRX, *network.tokens))
    yield "network's", "router"
