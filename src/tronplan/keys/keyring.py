"""The wallets that this process can use, from the environment, the configuration and the keystore."""

from functools import partial

from tronplan.config import sandbox_accounts
from tronplan.config.contacts import check_contacts
from tronplan.config.loading import Config
from tronplan.config.networks import EMBEDDED_URL
from tronplan.errors import ConfigError, InputError
from tronplan.keys.derivation import Derivation, NeedsPassphrase
from tronplan.keys.joint import JointWallet
from tronplan.keys.keystore import Keystore
from tronplan.keys.ranges import AddressRange
from tronplan.keys.signer import KeySigner, Signer, parse_key
from tronplan.keys.wallet import Wallet
from tronplan.model.intent import Intent, SigningKey, account_of, has_signers, key_id
from tronplan.model.rule import Terms
from tronplan.model.settings import Settings, WalletSettings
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
        _refuse_range_as_default(settings, default_name, signer)
        has_default_key = (signer or config.secret(KEY_VARIABLE)) and not _range_in(settings, default_name)
        names = [*settings.wallets, *stored, *([default_name] if has_default_key else [])]
        check_contacts(settings, [default_name, *names])
        self.by_name: dict[str, Wallet] = {}
        self.ranges: dict[str, AddressRange] = {}
        self.unreadable: dict[str, ConfigError] = {}  # A damaged key file stops only the plans that need it.
        for name in dict.fromkeys(names):
            if wallet := self._load(name, signer if name == default_name else None, name == default_name, stored):
                self.by_name[name] = wallet
        self._join()
        self._default_name = default_name
        if not names and config.network.full_node == EMBEDDED_URL and not settings.wallet:
            address = sandbox_accounts.account_address(0)
            self.by_name[DEFAULT_NAME] = Wallet(
                "sandbox", address, address, 0, lambda: KeySigner(sandbox_accounts.account_key(0))
            )
        if settings.wallet and settings.wallet not in names and not _range_in(settings, settings.wallet):
            raise ConfigError(f"`wallet` names {settings.wallet!r}, which is neither in [wallets] nor in the keystore.")
        # Were a damaged file not counted, another wallet would become the only one, and pay in its place.
        only = next(iter(self.by_name.values())) if len(self.by_name) == 1 and not self.unreadable else None
        self.default = self.named(default_name) or only
        ranked = sorted(
            self.by_name.values(),
            key=lambda each: (bool(each.open_signer), isinstance(each, JointWallet), each is self.default),
        )
        joint = (each for each in ranked if isinstance(each, JointWallet))
        self.signers = {(each.address, each.permission_id): frozenset(each.signers) for each in joint}
        self.by_key_id = {each: wallet for wallet in ranked for each in wallet.key_ids}
        stated = {name: table.address for name, table in settings.wallets.items() if table.address}
        self.accounts = frozenset([*(wallet.address for wallet in ranked), *stated.values()])
        apart = (name for name, table in settings.wallets.items() if not table.share_blocks and name in self.by_name)
        self._without_waves = frozenset(self.by_name[name].address for name in apart)
        self.without_own_key = frozenset(wallet.address for wallet in ranked if not wallet.has_own_key)
        self.knows_all_accounts = self.unreadable.keys() <= stated.keys()

    def _load(self, name: str, signer: Signer | None, is_default: bool, stored: list[str]) -> Wallet | None:
        table = self._config.settings.wallets.get(name, WalletSettings())
        variable = table.key_env or (KEY_VARIABLE if is_default and not table.is_derived else "")
        if signer is None and (key_text := self._config.secret(variable)):
            signer = KeySigner(parse_key(key_text, variable))
        if signer is not None:
            key_address, opened = Address.parse(signer.address), signer
            return Wallet(name, table.address or key_address, key_address, table.permission_id, lambda: opened)
        try:
            stated = self._keystore.address(name) if name in stored else None
        except ConfigError as error:
            self.unreadable[name] = error
            return None
        if table.is_derived:
            return self._load_derived(name, table)
        if stated:
            passphrase = self._config.secret("TRONPLAN_PASSPHRASE")
            unlock = partial(self._keystore.unlock, name, passphrase) if passphrase else None
            return Wallet(name, table.address or stated, stated, table.permission_id, unlock)
        if table.address:  # It can simulate, and another process may hold its key.
            return Wallet(name, table.address, table.address, table.permission_id, is_watch_only=True)
        source = f"{variable} is not set" if table.key_env else "the keystore has no key of that name"
        raise ConfigError(f"[wallets.{name}] has no key: {source}.")

    def _join(self) -> None:
        """A key that such a wallet has of its own is one of its signers."""
        tables = {name: each for name, each in self._config.settings.wallets.items() if each.signers is not None}
        for name, table in ((name, table) for name, table in tables.items() if name in self.by_name):
            names = table.signers or ()
            if errors := [self.unreadable[each] for each in names if each in self.unreadable]:
                self.unreadable[name] = errors[0]
                del self.by_name[name]
                continue
            members = [None if each in tables else self.named(each) for each in names]
            if None in members:  # The name is not repeated, in case it is a key.
                place = members.index(None) + 1
                raise ConfigError(f"[wallets.{name}]: entry {place} of `signers` is not a wallet with a single key.")
            joint = JointWallet.of(name, table, [self.by_name[name], *filter(None, members)])
            for other in (each for each in self.by_name.values() if each.name not in (name, *names)):
                if (other.address, other.permission_id) == (joint.address, joint.permission_id):
                    raise ConfigError(
                        f"The wallets {name} and {other.name} have the same account and permission.",
                        remedy=f"Keep one of them, or list {other.name} in the `signers` of {name}.",
                    )
            self.by_name[name] = joint

    def _load_derived(self, name: str, table: WalletSettings) -> Wallet | None:
        """With no `count`, a phrase is one wallet: its first."""
        try:
            derivation = Derivation.of(name, table, self._config, self._keystore)
        except NeedsPassphrase as error:
            self.unreadable[name] = error
            return None
        if table.count:
            self.ranges[name] = AddressRange(name, table.count, derivation)
            return None
        own, unlock = derivation.address(0), partial(derivation.signer, 0) if derivation.open_phrase else None
        return Wallet(
            name, table.address or own, own, table.permission_id, unlock, has_only_xpub=derivation.is_watch_only
        )

    @property
    def unlocked_key_ids(self) -> frozenset[str]:
        singles = (key_id for key_id, wallet in self.by_key_id.items() if wallet.open_signer)
        return frozenset([*singles, *(each.key_id for each in self.ranges.values() if each.can_sign)])

    @property
    def one_of_each(self) -> list[Wallet]:
        """Every wallet that has a name of its own, and the first of each range."""
        return [*self.by_name.values(), *(each.wallet(0) for each in self.ranges.values())]

    @property
    def listed(self) -> list[str]:
        return [*self.by_name, *(f"{name}/0 to {name}/{each.count - 1}" for name, each in self.ranges.items())]

    def named(self, name: str) -> Wallet | None:
        """Also a name like `deposits/17`."""
        range_name, _, number = name.rpartition("/")
        try:
            return self.by_name.get(name) or self.ranges[range_name].numbered(number)
        except (KeyError, InputError):
            return None

    def derived(self, address: Address) -> Wallet | None:
        """The first search for an address of no range derives them all, so keep that off the event loop."""
        ranked = sorted(self.ranges.values(), key=lambda each: (each.known_index(address) is None, not each.can_sign))
        return next((each.wallet(index) for each in ranked if (index := each.index_of(address)) is not None), None)

    def with_key_id(self, key_id: str) -> Wallet | None:
        """A range's id gives its first wallet, and one with other `signers` the wallet as it is now."""
        wallet = self.by_key_id.get(key_id)
        if wallet is None and has_signers(key_id):
            joint = self.by_key_id.get(key_id.partition("/+")[0])
            return joint if isinstance(joint, JointWallet) else None
        if not self.ranges or (wallet and wallet.open_signer):
            return wallet
        if not key_id.startswith("T"):
            return next((each.wallet(0) for each in self.ranges.values() if each.key_id == key_id), None)
        derived = self.derived(Address.parse(account_of(key_id)))
        return derived if derived and key_id in derived.key_ids and (derived.open_signer or not wallet) else wallet

    def holder_of(self, key_id: str) -> str:
        """What a worker must hold to sign with that key: a derived address's range, or else the key itself."""
        wallet = self.with_key_id(key_id)
        return (wallet and wallet.range_id) or key_id

    def queue_key_id(self, intent: Intent) -> str:
        """What a worker must hold to sign for the intent's sender."""
        wallet = self.of(intent)
        return (wallet and wallet.range_id) or intent.key_id

    def shares_blocks(self, intent: Intent) -> bool:
        wallet = self.of(intent)
        table = self._config.settings.wallets[wallet.name.rpartition("/")[0]] if wallet and wallet.range_id else None
        return intent.sender not in self._without_waves and (table is None or table.share_blocks)

    def find(self, wanted: object) -> Address:
        """The sender that an intent's `from` names: a wallet's name, or any address."""
        name = self._default_name if wanted is None else wanted
        if isinstance(name, str) and (error := self.unreadable.get(name.partition("/")[0])):
            raise error
        if wanted is None and self.unreadable and not self.by_name:
            raise next(iter(self.unreadable.values()))
        if isinstance(wanted, str) and wanted in self.by_name:
            return self.by_name[wanted].address
        if isinstance(wanted, str) and (found := self.ranges.get(wanted.partition("/")[0])):
            return found.numbered(wanted.partition("/")[2]).address
        if isinstance(wanted, str) and len(wanted) < 30 and not wanted.startswith(("0x", "T")):
            raise InputError(f"there is no wallet {wanted!r}; there are {', '.join(self.listed) or 'none'}")
        if wanted is not None:
            return Address.parse(wanted)
        if self.default is None and self.listed:
            raise InputError(f"is required, to choose among the wallets {', '.join([*self.listed, *self.unreadable])}")
        if self.default is None:
            raise InputError(f"is required while no wallet is set up (`tronplan wallet new`, or {KEY_VARIABLE})")
        return self.default.address

    def key_named(self, wanted: object) -> SigningKey | None:
        """The key that an intent's `from` selects. An address selects none, unless its wallet has `signers`."""
        name = wanted if isinstance(wanted, str) else None
        wallet = self.default if wanted is None else self.named(name or "")
        if wallet is None and name and isinstance(joint := self.by_key_id.get(name.strip()), JointWallet):
            return joint.key
        return wallet.key if wallet else None

    def key_today(self, account: Address, key: SigningKey) -> SigningKey:
        """For a name that was stored earlier, whose key or permission the operator may have corrected since."""
        wallet = self.named(key.wallet)
        return wallet.key if wallet and wallet.address == account else key

    def key_ids_today(self, terms: Terms) -> frozenset[str]:
        """What one worker must hold to pay for a rule."""
        if terms.sender is None:
            return frozenset()
        own = key_id(terms.sender, terms.key and self.key_today(terms.sender, terms.key))
        return frozenset(map(self.holder_of, (own, *terms.sponsored)))

    def sponsored_by(self, intent: Intent) -> frozenset[str]:
        """Each of its other senders as a key id that outlasts a change of key: that of its range, or its account."""
        others = ((sender, self.of(its)) for sender, its in intent.by_sender().items() if sender != intent.sender)
        return frozenset((wallet and wallet.range_id) or str(sender) for sender, wallet in others)

    def of(self, intent: Intent) -> Wallet | None:
        """None for an address that is not the operator's, or whose key is on another machine."""
        named = self.named(intent.key.wallet) if intent.key else None
        return named if named and named.key_id == intent.key_id else self.with_key_id(intent.key_id)

    def permission_id(self, intent: Intent) -> int:
        wallet = self.of(intent)
        return wallet.permission_id if wallet else intent.key.permission_id if intent.key else 0

    def refuse_public_key(self, wallet: Wallet | None, chain_id: int) -> None:
        public = map(sandbox_accounts.account_address, range(sandbox_accounts.ACCOUNT_COUNT))
        if (
            wallet
            and chain_id == MAINNET_CHAIN_ID
            and (found := {each.key_address for each in wallet.keys} & {*public})
        ):
            raise ConfigError(
                f"The key of {min(found)} is a public key of the sandbox, and this node is on mainnet.",
                remedy="Make a key of your own with `tronplan wallet new`.",
            )


def _range_in(settings: Settings, name: str) -> bool:
    """Whether it is a name like `deposits/17`, within that range."""
    range_name, _, number = name.partition("/")
    count = settings.wallets.get(range_name, WalletSettings()).count
    return (
        count is not None
        and number.isascii()
        and number.isdigit()
        and str(int(number)) == number
        and int(number) < count
    )


def _refuse_range_as_default(settings: Settings, name: str, signer: Signer | None) -> None:
    if settings.wallets.get(name, WalletSettings()).count:
        raise ConfigError(
            f"[wallets.{name}] has a `count`, and the default wallet must be one address.",
            remedy=f'Name another as `wallet`, or one of these, as in wallet = "{name}/0".',
        )
    if signer and _range_in(settings, name):
        raise ConfigError(f"A signer takes the place of the default wallet's key, and {name} has its own.")
