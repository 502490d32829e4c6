"""The names that the page puts beside addresses: the operator's contacts, and the network's contracts for swaps."""

from tronplan.model.names import Names, contact_key


class AddressBook:
    def __init__(self, names: Names) -> None:
        self._contacts = {name: str(address) for name, address in names.contacts.items()}
        self._names = {str(address): name for address, name in names.spender_names.items()}
        self._names |= {address: name for name, address in reversed(self._contacts.items())}

    def name_of(self, address: str) -> str | None:
        return self._names.get(address)

    def contacts_like(self, text: str) -> dict[str, str]:
        """The address of each contact whose name has this in it."""
        key = contact_key(text)
        return {name: address for name, address in self._contacts.items() if key and key in contact_key(name)}
