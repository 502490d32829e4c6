"""The wallets that this process can use, from the environment, the configuration and the keystore."""

from functools import partial

from tronplan.client.config import Config
from tronplan.client.networks import EMBEDDED_URL
from tronplan.errors import ConfigError, InputError
from tronplan.keys.keystore import Keystore
from tronplan.keys.signer import KeySigner, Signer, parse_key
from tronplan.keys.wallet import Wallet
from tronplan.model.settings import WalletSettings
from tronplan.sandbox import accounts
from tronplan.tron.address import Address
from tronplan.tron.chain import MAINNET_CHAIN_ID

DEFAULT_NAME = "default"
KEY_VARIABLE = "TRON_PRIVATE_KEY"


def keystore_of(config: Config) -> Keystore:
    return Keystore(config.home / "keys")


class Wallets:
    def __init__(self, config: Config, signer: Signer | None = None) -> None:
        """A `signer` of the user's own takes the place of the default wallet's key."""
        self._config, self._keystore = config, keystore_of(config)
        settings, stored = config.settings, self._keystore.names()
        default_name = settings.wallet or DEFAULT_NAME
        names = [*settings.wallets, *stored, *([default_name] if signer or config.secret(KEY_VARIABLE) else [])]
        self.by_name = {
            name: self._load(name, signer if name == default_name else None, name == default_name, stored)
            for name in dict.fromkeys(names)
        }
        if not self.by_name and config.network.full_node == EMBEDDED_URL and not settings.wallet:
            address = accounts.account_address(0)
            self.by_name[DEFAULT_NAME] = Wallet(
                "sandbox", address, address, 0, lambda: KeySigner(accounts.account_key(0))
            )
        if settings.wallet and settings.wallet not in self.by_name:
            raise ConfigError(f"`wallet` names {settings.wallet!r}, which is neither in [wallets] nor in the keystore.")
        only = next(iter(self.by_name.values())) if len(self.by_name) == 1 else None
        self.default = self.by_name.get(default_name, only)
        self.by_address = {wallet.address: wallet for wallet in self.by_name.values()}
        if self.default:
            self.by_address[self.default.address] = self.default

    def _load(self, name: str, signer: Signer | None, is_default: bool, stored: list[str]) -> Wallet:
        table = self._config.settings.wallets.get(name, WalletSettings())
        variable = table.key_env or (KEY_VARIABLE if is_default else "")
        if signer is None and (key_text := self._config.secret(variable)):
            signer = KeySigner(parse_key(key_text, variable))
        if signer is not None:
            key_address, opened = Address.parse(signer.address), signer
            return Wallet(name, table.address or key_address, key_address, table.permission_id, lambda: opened)
        if name in stored:
            key_address, passphrase = self._keystore.address(name), self._config.secret("TRONPLAN_PASSPHRASE")
            unlock = partial(self._keystore.unlock, name, passphrase) if passphrase else None
            return Wallet(name, table.address or key_address, key_address, table.permission_id, unlock)
        if table.address:  # It can simulate, and another process may hold its key.
            return Wallet(name, table.address, table.address, table.permission_id)
        source = f"{variable} is not set" if table.key_env else "the keystore has no key of that name"
        raise ConfigError(f"[wallets.{name}] has no key: {source}.")

    def find(self, wanted: object) -> Address:
        """The sender that an intent's `from` names: a wallet's name, or any address."""
        if isinstance(wanted, str) and wanted in self.by_name:
            return self.by_name[wanted].address
        if isinstance(wanted, str) and len(wanted) < 30 and not wanted.startswith(("0x", "T")):
            raise InputError(f"there is no wallet {wanted!r}; there are {', '.join(self.by_name) or 'none'}")
        if wanted is not None:
            return Address.parse(wanted)
        if self.default is None and self.by_name:
            raise InputError(f"is required, to choose among the wallets {', '.join(self.by_name)}")
        if self.default is None:
            raise InputError(f"is required while no wallet is set up (`tronplan wallet new`, or {KEY_VARIABLE})")
        return self.default.address

    def refuse_public_key(self, address: Address, chain_id: int) -> None:
        wallet = self.by_address.get(address)
        public = map(accounts.account_address, range(accounts.ACCOUNT_COUNT))
        if wallet and chain_id == MAINNET_CHAIN_ID and wallet.key_address in public:
            raise ConfigError(
                f"The key of {wallet.key_address} is a public key of the sandbox, and this node is on mainnet.",
                remedy="Make a key of your own with `tronplan wallet new`.",
            )
