"""Where a wallet's derived keys come from: a phrase in the environment or the keystore, or only its xpub."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

from tronplan.config.loading import Config
from tronplan.errors import ConfigError
from tronplan.keys.bip32 import HARDENED, ExtendedKey
from tronplan.keys.keystore import Keystore
from tronplan.keys.phrase import ACCOUNT, TRONLINK_PATH, KeyPath, Phrase
from tronplan.keys.signer import KeySigner
from tronplan.model.settings import WalletSettings
from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256


class NeedsPassphrase(ConfigError):
    """Not even the addresses can be told."""


@dataclass
class Derivation:
    name: str
    path: KeyPath
    public: ExtendedKey | None  # A key on the path from which the addresses follow, with no phrase.
    open_phrase: Callable[[], Phrase] | None
    is_watch_only: bool = False

    @classmethod
    def of(cls, name: str, table: WalletSettings, config: Config, keystore: Keystore) -> "Derivation":
        try:
            path = KeyPath.parse(table.path or TRONLINK_PATH)
        except ValueError as error:
            raise ConfigError(f"[wallets.{name}] has a `path` that cannot be used: {error}.") from None
        if table.count and not path.branch:
            raise ConfigError(f"[wallets.{name}] has a `count`, so its `path` needs {{index}}, as in {TRONLINK_PATH}.")
        public = _stated_xpub(name, table, path) if table.xpub else None
        if text := config.secret(table.mnemonic_env or ""):
            phrase = Phrase.parse(text, table.mnemonic_env or "")
            derivation = cls(name, path, public, lambda: phrase)
            _ = derivation._private_stem  # An xpub of another phrase must not give out one address.
            stored = keystore.xpub(name) if name in keystore.names() else None
            if stored and stored.point != phrase.account.point:  # Where the variable is not set, that one is used.
                raise ConfigError(
                    f"The wallet {name} has one recovery phrase in {table.mnemonic_env}, and another in the keystore.",
                    remedy="Give out none of its addresses until one of the two has another name.",
                )
            return derivation
        if name in keystore.names():
            return cls._stored(name, path, public, keystore, config.secret("TRONPLAN_PASSPHRASE"))
        if public is None:
            source = f"{table.mnemonic_env} is not set" if table.mnemonic_env else "the keystore has none of that name"
            raise ConfigError(f"[wallets.{name}] has no recovery phrase: {source}.")
        return cls(name, path, public, None, is_watch_only=True)

    @classmethod
    def _stored(
        cls, name: str, path: KeyPath, public: ExtendedKey | None, keystore: Keystore, passphrase: str | None
    ) -> "Derivation":
        if (account := keystore.xpub(name)) is None:
            raise ConfigError(
                f"[wallets.{name}] needs a recovery phrase, and the keystore's file of that name states none.",
                remedy="Store the phrase with `tronplan wallet import` under a new name.",
            )
        if path.stem[:3] == ACCOUNT and path.xpub_depth == len(ACCOUNT):
            if public and cls(name, path, public, None).id != cls(name, path, account, None).id:
                raise _foreign_xpub(name)
            public = public or account
        if public is None and passphrase is None:
            raise NeedsPassphrase(
                f"The addresses of the wallet {name} follow from no xpub, and its phrase is locked.",
                remedy="Set TRONPLAN_PASSPHRASE, and try again.",
            )
        return cls(name, path, public, cache(partial(keystore.phrase, name, passphrase)) if passphrase else None)

    @cached_property
    def id(self) -> str:
        """The same from the phrase and from either of its xpubs. It gives away no address."""
        stem = self._stem
        return sha256(stem.point + stem.chain_code + b"".join(each.to_bytes(4) for each in self.path.branch)).hex()[:32]

    @property
    def xpub(self) -> str | None:
        if self.public:
            return self.public.xpub
        depth = self.path.xpub_depth
        return None if depth is None else self._phrase.root.descendant(*self.path.stem[:depth]).xpub

    def address(self, index: int) -> Address:
        return self._stem.descendant(*self.path.branch_to(index)).address

    def signer(self, index: int) -> KeySigner:
        secret = self._private_stem.descendant(*self.path.branch_to(index)).secret
        assert secret is not None
        return KeySigner(secret)

    @property
    def _phrase(self) -> Phrase:
        assert self.open_phrase is not None
        return self.open_phrase()

    @cached_property
    def _stem(self) -> ExtendedKey:
        return self.public.descendant(*self.path.stem[self.public.depth :]) if self.public else self._private_stem

    @cached_property
    def _private_stem(self) -> ExtendedKey:
        stem = self._phrase.root.descendant(*self.path.stem)
        if self.public and (stem.point, stem.chain_code) != (self._stem.point, self._stem.chain_code):
            raise _foreign_xpub(self.name)
        return stem


def _foreign_xpub(name: str) -> ConfigError:
    return ConfigError(
        f"The xpub of the wallet {name} does not belong to its recovery phrase and its path.",
        remedy="Give out none of its addresses until that is corrected.",
    )


def _stated_xpub(name: str, table: WalletSettings, path: KeyPath) -> ExtendedKey:
    try:
        key, depth = ExtendedKey.from_xpub(table.xpub or ""), path.xpub_depth
        if depth is None:
            raise ValueError("no xpub covers a path that is hardened at or after its index, as Ledger's is")
        if not depth <= key.depth <= len(path.stem):
            depths = " or ".join(map(str, range(depth, len(path.stem) + 1)))
            raise ValueError(f"it is of depth {key.depth}, and the path needs one of depth {depths}")
        wanted = path.stem[key.depth - 1] if key.depth else 0
        is_other_account = table.path is None and min(wanted, key.number) >= HARDENED
        if key.number != wanted and not is_other_account:
            raise ValueError("it is of a key that is not on the path")
    except ValueError as error:
        raise ConfigError(f"[wallets.{name}] has an `xpub` that cannot be used: {error}.") from None
    return key
