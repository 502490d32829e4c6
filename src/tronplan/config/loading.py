"""Reads the configuration file and the environment. Nothing else in the package looks at either."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import ValidationError

from tronplan.config.contacts import with_addresses_in_policy
from tronplan.config.networks import PRESETS
from tronplan.errors import ConfigError
from tronplan.model.settings import Network, NodeSetting, Settings, WalletSettings
from tronplan.tron.text import without_secrets

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class Config:
    settings: Settings  # Its `networks` include the built-in ones.
    home: Path
    file: Path  # Where the configuration is, or would be.
    is_configured: bool
    environment: Mapping[str, str] = field(repr=False)

    @property
    def network(self) -> Network:
        return self.settings.networks[self.settings.network]

    @property
    def database_url(self) -> str:
        url = self.settings.database_url
        return url.get_secret_value() if url else f"sqlite:///{self.home / 'tronplan.sqlite'}"

    def secret(self, name: str) -> str | None:
        return self.environment.get(name) or None

    def on_network(self, name: str) -> "Config":
        if name not in self.settings.networks:
            raise ConfigError(f"There is no network {name[:60]!r}; there are {', '.join(self.settings.networks)}.")
        return replace(self, settings=self.settings.model_copy(update={"network": name}))

    def for_prices(self, network: str | None = None) -> "Config":
        """Whoever asks for prices with no configuration at all wants real ones."""
        return self.on_network(network or (self.settings.network if self.is_configured else "mainnet"))

    def make_home(self) -> Path:
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"The data folder {self.home} cannot be made: {error.strerror}.") from None
        return self.home


def load_config(source: ConfigSource = None, environment: Mapping[str, str] | None = None) -> Config:
    """`source` is a file, or the settings themselves. By default the file is found through the environment."""
    environment = dict(os.environ if environment is None else environment)
    chosen_home = environment.get("TRONPLAN_HOME")
    home = Path(chosen_home).expanduser().absolute() if chosen_home else platformdirs.user_data_path("tronplan")
    file = (home if chosen_home else platformdirs.user_config_path("tronplan")) / "config.toml"
    values: Mapping[str, Any] | None = None
    if isinstance(source, Mapping):
        values, where = source, "The configuration"
    else:
        named = source or environment.get("TRONPLAN_CONFIG")
        file = Path(named).expanduser() if named else file
        where = str(file)
        if named or file.exists():
            values = _read(file)
    config = Config(_settings(values or {}, where), home, file, values is not None, environment)
    return config.on_network(config.settings.network)


def counts_on_disk(config: Config) -> dict[str, int]:
    """Each range's `count` as the file has it by now, if its addresses still come from the same source."""
    counts = {}
    with suppress(ConfigError, ValidationError, AttributeError):
        tables = _read(config.file).get("wallets", {})
        for name, loaded in config.settings.wallets.items():
            now = WalletSettings.model_validate(tables.get(name, {}))
            if now.count and all(getattr(now, key) == getattr(loaded, key) for key in ("mnemonic_env", "xpub", "path")):
                counts[name] = now.count
    return counts


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"The configuration {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}.") from None


def _settings(values: Mapping[str, Any], where: str) -> Settings:
    own = values.get("networks", {})
    if isinstance(own, Mapping):
        own = PRESETS | {name: _merged(PRESETS.get(name, {}), table) for name, table in own.items()}
    try:
        settings = Settings.model_validate({**with_addresses_in_policy(values), "networks": own})
    except ValidationError as error:
        # The values themselves are left out: a key pasted into the wrong place must not be printed.
        causes = [
            ".".join(map(str, cause["loc"]))
            + ": "
            + {"extra_forbidden": "unknown setting"}.get(cause["type"], cause["msg"])
            for cause in error.errors(include_input=False)
        ]
        raise ConfigError(f"{where}: {'; '.join(causes).replace('Value error, ', '')}.") from None
    for name, provider in settings.providers.items():
        if provider.key or provider.secret:
            raise ConfigError(
                f"{where}: [providers.{name}] holds a secret. Set {provider_variable(name, 'KEY')} instead."
            )
    _refuse_secrets_as_names(settings, where)
    for name, network in settings.networks.items():
        _check_network(network, f"{where}: [networks.{name}]")
    return settings


def _refuse_secrets_as_names(settings: Settings, where: str) -> None:
    """Other errors repeat these names."""
    names = {"`wallet`": settings.wallet}
    for name, table in settings.wallets.items():
        names |= {f"[wallets.{name}] key_env": table.key_env, f"[wallets.{name}] mnemonic_env": table.mnemonic_env}
    for setting, value in names.items():
        if value and without_secrets(value) != value:
            raise ConfigError(
                f"{where}: {setting} takes a name, and holds what looks like a key or a recovery phrase.",
                remedy="Take it out of the file. Put it in a variable, or store it with `tronplan wallet import`.",
            )


def provider_variable(provider: str, suffix: str) -> str:
    return f"TRONPLAN_{provider.upper().replace('-', '_')}_{suffix}"


def _merged(preset: Mapping[str, Any], table: object) -> object:
    if not isinstance(table, Mapping):
        return table
    tokens = table.get("tokens", {})
    return {
        **{name: value for name, value in preset.items() if name != "first_router" or "router" not in table},
        **table,
        "tokens": {**preset.get("tokens", {}), **tokens} if isinstance(tokens, Mapping) else tokens,
    }


def _check_network(network: Network, where: str) -> None:
    urls = [(name, entry.url) for name in get_args(NodeSetting) for entry in network.urls(name)]
    for name, url in (*urls, ("explorer", network.explorer)):
        if url is not None and not (is_http_url(url) and url.isprintable()):
            raise ConfigError(f"{where} {name} is not an http:// or https:// URL.")
    symbols = [symbol.upper() for symbol in network.tokens]
    if "TRX" in symbols or len(set(symbols)) < len(symbols):
        raise ConfigError(f"{where} tokens lists TRX, or one symbol twice.")


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
