"""Questions for the person at the terminal. They go to standard error, so that they are seen when output is piped."""

import getpass
import sys
from dataclasses import replace

from rich.console import RenderableType
from rich.text import Text

from tronplan.cli import output
from tronplan.config.loading import Config
from tronplan.errors import Refused
from tronplan.keys.keyring import Keyring

PASSPHRASE_VARIABLE = "TRONPLAN_PASSPHRASE"


def has_terminal() -> bool:
    return sys.stdin.isatty()


def confirm(subject: RenderableType, question: str, *, plan_id: str | None = None) -> None:
    """Shows what is at stake, and returns only if the answer is yes."""
    output.say(subject, stderr=not sys.stdout.isatty())
    output.console(stderr=True).print(Text(f"\n{question} [y/N] ", "bold"), end="", soft_wrap=True)
    if sys.stdin.buffer.readline().strip().lower() not in (b"y", b"yes"):
        raise Refused("The answer was not yes.", code="DECLINED", plan_id=plan_id)


def secret(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except (EOFError, UnicodeDecodeError):
        raise Refused("No answer could be read.", code="DECLINED") from None


def unlocked(config: Config, sender: str | None = None) -> Config:
    """Asks for the passphrase, if the key of `sender` (by default, every key) is locked and somebody is there."""
    if not has_terminal() or config.secret(PASSPHRASE_VARIABLE):
        return config
    keyring = Keyring(config)
    wallets = [w for w in keyring.one_of_each if sender in (None, str(w.address))]
    wallets = wallets or [w for w in [keyring.with_key_id(sender or "")] if w]
    if all(w.has_only_xpub or not w.keys for w in wallets) or any(w.open_signer and w.keys for w in wallets):
        return config
    return with_passphrase(config, f"{wallets[0].name} (leave it empty if a worker holds the key)")


def with_passphrase(config: Config, wallet: str) -> Config:
    if not has_terminal():
        return config
    passphrase = secret(f"Passphrase of the wallet {wallet}: ")
    return replace(config, environment={**config.environment, PASSPHRASE_VARIABLE: passphrase})
