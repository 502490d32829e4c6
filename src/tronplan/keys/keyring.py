"""The wallets that this process can use, from the environment, the configuration and the keystore."""

from functools import partial

from tronplan.config import sandbox_accounts
from tronplan.config.contacts import check_contacts
from tronplan.config.loading import Config
from tronplan.config.networks import EMBEDDED_URL
from tronplan.errors import ConfigError, InputError
from tronplan.keys.keystore import Keystore
from tronplan.keys.signer import KeySigner, Signer, parse_key
from tronplan.keys.wallet import Wallet
from tronplan.model.intent import Intent, SigningKey, key_id
from tronplan.model.rule import Terms
from tronplan.model.settings import WalletSettings
from tronplan.tron.address import Address
from tronplan.tron.chain import MAINNET_CHAIN_ID

DEFAULT_NAME = "default"
KEY_VARIABLE = "TRON_PRIVATE_KEY"


def keystore_of(config: Config) -> Keystore:
    return Keystore(config.home / "keys")


class Keyring:
    def __init__(self, config: Config, signer: Signer | None = None) -> None:
        """A `signer` of the user's own takes the place of the default wallet's key."""
        self._config, self._keystore = config, keystore_of(config)
        settings, stored = config.settings, self._keystore.names()
        default_name = settings.wallet or DEFAULT_NAME
        names = [*settings.wallets, *stored, *([default_name] if signer or config.secret(KEY_VARIABLE) else [])]
        check_contacts(settings, [default_name, *names])
        self.by_name: dict[str, Wallet] = {}
        self.unreadable: dict[str, ConfigError] = {}  # A damaged key file stops only the plans that need it.
        for name in dict.fromkeys(names):
            if wallet := self._load(name, signer if name == default_name else None, name == default_name, stored):
                self.by_name[name] = wallet
        self._default_name = default_name
        if not names and config.network.full_node == EMBEDDED_URL and not settings.wallet:
            address = sandbox_accounts.account_address(0)
            self.by_name[DEFAULT_NAME] = Wallet(
                "sandbox", address, address, 0, lambda: KeySigner(sandbox_accounts.account_key(0))
            )
        if settings.wallet and settings.wallet not in names:
            raise ConfigError(f"`wallet` names {settings.wallet!r}, which is neither in [wallets] nor in the keystore.")
        # Were a damaged file not counted, another wallet would become the only one, and pay in its place.
        only = next(iter(self.by_name.values())) if len(self.by_name) == 1 and not self.unreadable else None
        self.default = self.by_name.get(default_name, only)
        ranked = sorted(self.by_name.values(), key=lambda wallet: (bool(wallet.open_signer), wallet is self.default))
        self.by_key_id = {each: wallet for wallet in ranked for each in wallet.key_ids}
        stated = {name: table.address for name, table in settings.wallets.items() if table.address}
        self.accounts = frozenset([*(wallet.address for wallet in ranked), *stated.values()])
        apart = (name for name, table in settings.wallets.items() if not table.share_blocks and name in self.by_name)
        self.accounts_without_waves = frozenset(self.by_name[name].address for name in apart)
        self.without_own_key = frozenset(wallet.address for wallet in ranked if not wallet.has_own_key)
        self.knows_all_accounts = self.unreadable.keys() <= stated.keys()

    def _load(self, name: str, signer: Signer | None, is_default: bool, stored: list[str]) -> Wallet | None:
        table = self._config.settings.wallets.get(name, WalletSettings())
        variable = table.key_env or (KEY_VARIABLE if is_default else "")
        if signer is None and (key_text := self._config.secret(variable)):
            signer = KeySigner(parse_key(key_text, variable))
        if signer is not None:
            key_address, opened = Address.parse(signer.address), signer
            return Wallet(name, table.address or key_address, key_address, table.permission_id, lambda: opened)
        if name in stored:
            try:
                key_address = self._keystore.address(name)
            except ConfigError as error:
                self.unreadable[name] = error
                return None
            passphrase = self._config.secret("TRONPLAN_PASSPHRASE")
            unlock = partial(self._keystore.unlock, name, passphrase) if passphrase else None
            return Wallet(name, table.address or key_address, key_address, table.permission_id, unlock)
        if table.address:  # It can simulate, and another process may hold its key.
            return Wallet(name, table.address, table.address, table.permission_id, is_watch_only=True)
        source = f"{variable} is not set" if table.key_env else "the keystore has no key of that name"
        raise ConfigError(f"[wallets.{name}] has no key: {source}.")

    def find(self, wanted: object) -> Address:
        """The sender that an intent's `from` names: a wallet's name, or any address."""
        name = self._default_name if wanted is None else wanted
        if isinstance(name, str) and name in self.unreadable:
            raise self.unreadable[name]
        if wanted is None and self.unreadable and not self.by_name:
            raise next(iter(self.unreadable.values()))
        if isinstance(wanted, str) and wanted in self.by_name:
            return self.by_name[wanted].address
        if isinstance(wanted, str) and len(wanted) < 30 and not wanted.startswith(("0x", "T")):
            raise InputError(f"there is no wallet {wanted!r}; there are {', '.join(self.by_name) or 'none'}")
        if wanted is not None:
            return Address.parse(wanted)
        if self.default is None and self.by_name:
            raise InputError(f"is required, to choose among the wallets {', '.join([*self.by_name, *self.unreadable])}")
        if self.default is None:
            raise InputError(f"is required while no wallet is set up (`tronplan wallet new`, or {KEY_VARIABLE})")
        return self.default.address

    def key_named(self, wanted: object) -> SigningKey | None:
        """The key that an intent's `from` selects. An address selects none."""
        name = wanted if isinstance(wanted, str) else None
        wallet = self.default if wanted is None else self.by_name.get(name or "")
        return wallet.key if wallet else None

    def key_today(self, account: Address, key: SigningKey) -> SigningKey:
        """For a name that was stored earlier, whose key or permission the operator may have corrected since."""
        wallet = self.by_name.get(key.wallet)
        return wallet.key if wallet and wallet.address == account else key

    def key_id_today(self, terms: Terms) -> str | None:
        """Of the key that a rule pays with. None if it pays nothing."""
        return key_id(terms.sender, terms.key and self.key_today(terms.sender, terms.key)) if terms.sender else None

    def of(self, intent: Intent) -> Wallet | None:
        """None for an address that is not the operator's, or whose key is on another machine."""
        named = self.by_name.get(intent.key.wallet) if intent.key else None
        return named if named and named.key_id == intent.key_id else self.by_key_id.get(intent.key_id)

    def permission_id(self, intent: Intent) -> int:
        wallet = self.of(intent)
        return wallet.permission_id if wallet else intent.key.permission_id if intent.key else 0

    def refuse_public_key(self, wallet: Wallet | None, chain_id: int) -> None:
        public = map(sandbox_accounts.account_address, range(sandbox_accounts.ACCOUNT_COUNT))
        if wallet and chain_id == MAINNET_CHAIN_ID and wallet.key_address in public:
            raise ConfigError(
                f"The key of {wallet.key_address} is a public key of the sandbox, and this node is on mainnet.",
                remedy="Make a key of your own with `tronplan wallet new`.",
            )
