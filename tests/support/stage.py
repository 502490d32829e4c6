"""A sandbox on a port, and a data folder whose configuration points at it."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import tomli_w

import tronplan
from tests.support import processes
from tests.support.sandbox import Chain
from tronplan.config.loading import load_config
from tronplan.config.networks import SANDBOX_ROUTERS
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.keys.signer import KeySigner
from tronplan.sandbox.server import config_text
from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak

COMMAND = str(Path(sys.executable).with_name("tronplan"))
WALLET, HOLDER, NON_HOLDER, UNACTIVATED = (account_address(index) for index in range(4))


def stranger(seed):
    """An address that the chain has never seen."""
    return Address.from_word(int.from_bytes(keccak(f"stranger {seed}".encode())))


def step(action, **params):
    plain = {name: str(value) if isinstance(value, Address) else value for name, value in params.items()}
    return {"action": action, "params": plain}


def send_trx(to, amount, **params):
    return step("transfer_trx", to=to, amount=amount, **params)


def send_usdt(to, amount, **params):
    return step("transfer_trc20", to=to, contract_address="USDT", amount=amount, **params)


def swap(from_token, to_token, amount, **params):
    return step("swap", from_token=from_token, to_token=to_token, amount=amount, **params)


def intent(*steps, **options):
    return {"steps": list(steps), **options}


class Stage:
    """`sandbox` is for staging faults. Judge money through `chain`, which sees only what any client sees."""

    def __init__(self, sandbox, url, home, monkeypatch):
        self.sandbox, self.url, self.home = sandbox, url, home
        self.chain = Chain(url)
        self._monkeypatch = monkeypatch
        home.mkdir(exist_ok=True)
        self.set_environment(TRONPLAN_HOME=str(home))
        self.use_account(0)
        self.configure()

    def set_environment(self, **variables):
        for name, value in variables.items():
            if value is None:
                self._monkeypatch.delenv(name, raising=False)
            else:
                self._monkeypatch.setenv(name, value)

    def use_account(self, index):
        self.set_environment(TRON_PRIVATE_KEY=account_key(index).hex())

    def configure(self, tables="", *, top="", url=None, sandbox_providers=True, routers=SANDBOX_ROUTERS):
        """Write config.toml: `top` is for settings outside any table, and `url` for a proxy before the sandbox."""
        text = config_text(url or self.url, routers)
        if not sandbox_providers:
            text = text.partition("[providers.")[0]
        (self.home / "config.toml").write_text(f"{top}\n{text}\n{tables}\n")

    def set_network(self, **settings):
        """Change the network's table in the config.toml that is there."""
        file = self.home / "config.toml"
        values = tomllib.loads(file.read_text())
        values["networks"][values["network"]] |= settings
        file.write_text(tomli_w.dumps(values))

    def config(self):
        return load_config()

    def client(self, **options):
        return tronplan.Client(**options)

    def file(self, document, name="intent.json"):
        path = self.home / name
        path.write_text(json.dumps(document))
        return str(path)

    def run(self, *arguments, **options):
        """The command, in a process of its own. With any of `subprocess.run`'s options it is the installed one."""
        if not options:
            with processes.running(*arguments) as process:
                process.join()
                printed = process.out.read_text(), process.log.read_text()
            return subprocess.CompletedProcess(arguments, process.exitcode, *printed)
        options = {"stdin": subprocess.DEVNULL, **options} if "input" not in options else options
        return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, env=os.environ, **options)


class WatchfulSigner:
    """A user's own signer that calls `hooks[n]` just before its nth signature: after that step's last simulation."""

    def __init__(self, index=0, **hooks):
        self._key = KeySigner(account_key(index))
        self.address = self._key.address
        self.hooks = {int(name.removeprefix("before_")): hook for name, hook in hooks.items()}
        self.count = 0

    def sign(self, digest):
        self.count += 1
        self.hooks.get(self.count, lambda: None)()
        return self._key.sign(digest)
