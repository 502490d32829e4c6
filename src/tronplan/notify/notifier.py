"""The operator's channels, by name. Whoever sends picks a name and can never supply a URL."""

import re
from collections.abc import Mapping

from pydantic import SecretStr

from tronplan.config.loading import is_http_url
from tronplan.errors import ConfigError
from tronplan.model.settings import ChannelSettings
from tronplan.notify.channels import AppriseChannel, Webhook
from tronplan.notify.notice import DeliveryFailed, Notice


class Notifier:
    def __init__(self, channels: Mapping[str, ChannelSettings], environment: Mapping[str, str]) -> None:
        self._channels = {name: _channel(name, settings, environment) for name, settings in channels.items()}
        self.names = tuple(channels)
        self.plan_channels = tuple(name for name, settings in channels.items() if settings.plans)
        self.asking: dict[str, list[str]] = {}  # The channels that ask for an event, by event.
        for name, settings in channels.items():
            for event in settings.events:
                self.asking.setdefault(event, []).append(name)

    def at_once(self, channel: str) -> int:
        """How many notices the channel is sent together."""
        return self._channels[channel].at_once if channel in self._channels else 1

    async def send(self, channel: str, notice: Notice) -> None:
        """Make one attempt, and raise `DeliveryFailed` unless the channel took the notice."""
        if channel not in self._channels:  # A stored notice can outlive its channel.
            raise DeliveryFailed("the notice's channel is not in the configuration", retryable=False)
        await self._channels[channel].send(notice)


def _channel(name: str, settings: ChannelSettings, environment: Mapping[str, str]) -> Webhook | AppriseChannel:
    table = f"[channels.{name}]"
    kinds = [
        kind for kind in ("apprise", "apprise_env", "webhook", "webhook_env") if getattr(settings, kind) is not None
    ]
    if len(kinds) != 1:
        found = " and ".join(kinds) or "none"
        raise ConfigError(f"{table} needs exactly one of apprise, apprise_env, webhook and webhook_env; it has {found}")
    if kinds[0].startswith("webhook"):
        if settings.secret_env is None:
            raise ConfigError(f"{table} needs secret_env, the variable that holds the secret that signs its notices")
        url = _url(settings.webhook, settings.webhook_env, f"{table} webhook_env", environment)
        if not is_http_url(url):
            raise ConfigError(f"{table} webhook is not an http:// or https:// URL")
        return Webhook(name, url, _variable(settings.secret_env, f"{table} secret_env", environment))
    if settings.secret_env is not None:
        raise ConfigError(f"{table} has secret_env, but only a webhook's notices are signed")
    url = _url(settings.apprise, settings.apprise_env, f"{table} apprise_env", environment)
    if not re.match(r"\w+://", url):
        raise ConfigError(f"{table} {kinds[0]} does not give an Apprise URL, such as tgram://BOT_TOKEN/CHAT_ID")
    return AppriseChannel(name, url)


def _url(written: SecretStr | None, variable: str | None, setting: str, environment: Mapping[str, str]) -> str:
    return (_variable(variable or "", setting, environment) if written is None else written.get_secret_value()).strip()


def _variable(variable: str, setting: str, environment: Mapping[str, str]) -> str:
    if environment.get(variable, "").strip():
        return environment[variable]
    # People paste the secret itself in the name's place, so only what is plainly a name is repeated.
    if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) and ("_" in variable or len(variable) < 16):
        raise ConfigError(f"{setting} names the environment variable {variable}, which is not set or is empty")
    raise ConfigError(f"{setting} must be the name of an environment variable that is set, not the value itself")
