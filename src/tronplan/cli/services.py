"""The commands that last: the worker and the sandbox's server."""

import asyncio
import os
import signal
import tomllib
from contextlib import suppress
from pathlib import Path

from tronplan.cli import asking, output
from tronplan.cli.following import on_signal
from tronplan.cli.session import in_service
from tronplan.config.loading import load_config
from tronplan.config.networks import SANDBOX
from tronplan.config.sandbox_accounts import NOTE
from tronplan.errors import InputError
from tronplan.model.intent import account_of
from tronplan.operations.service import Service
from tronplan.runtime.wiring import SANDBOX_FILE
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer, config_text, is_written_config

_NO_KEY = "With no key, it runs no plan: only monitors and notices. Set TRON_PRIVATE_KEY or TRONPLAN_PASSPHRASE."


def work() -> None:
    output.start_logging()

    async def last(service: Service) -> None:
        runtime, stop = service.runtime, asyncio.Event()
        wallets = sorted(set(map(account_of, runtime.key_ids)))
        warnings = [] if wallets else [_NO_KEY]
        lead = f"Working on {runtime.network_name} for {', '.join(wallets) or 'no wallet'}. Ctrl-C stops."
        with on_signal(stop.set, signal.SIGINT, signal.SIGTERM):
            output.show(
                {"status": "working", "network": runtime.network_name, "wallets": wallets, "warnings": warnings},
                lambda: output.Lines("\n".join([lead, *warnings])),
            )
            await stop.wait()

    in_service(last, asking.unlocked(load_config()), engine="lasting")


def serve_sandbox(port: int, block_time_seconds: float | None, config_file: Path | None) -> None:
    async def serve(sandbox: Sandbox, url: str) -> None:
        stop, seconds = asyncio.Event(), sandbox.block_time_seconds
        lines = [f"The sandbox is at {url}, with a block every {seconds:g} s. Ctrl-C stops.", NOTE]
        with on_signal(stop.set, signal.SIGINT, signal.SIGTERM):
            if config_file:
                _write_config(config_file, url)
                lines.append(f"To use it, set TRONPLAN_CONFIG={config_file} and TRON_PRIVATE_KEY.")
            output.show(
                {"status": "serving", "network": SANDBOX, "note": NOTE, "url": url, "block_time_seconds": seconds},
                lambda: output.Lines("\n".join(lines)),
            )
            await stop.wait()

    with _open_sandbox(block_time_seconds) as sandbox, SandboxServer(sandbox, port) as server:
        asyncio.run(serve(sandbox, server.url))


def reset_sandbox() -> None:
    with _open_sandbox() as sandbox:
        sandbox.reset()
    output.show(
        {"status": "reset", "network": SANDBOX, "note": NOTE},
        lambda: "The sandbox has a new genesis. Plans made before it cannot run on it.",
    )


def _open_sandbox(block_time_seconds: float | None = None) -> Sandbox:
    # The configuration file is not read: it may be the one that is about to be written.
    return Sandbox(load_config({}).make_home() / SANDBOX_FILE, block_time_seconds=block_time_seconds)


def _write_config(file: Path, url: str) -> None:
    """Whole or not at all, since another process may be waiting for it; and never over what a person wrote."""
    try:
        old = file.read_text(errors="replace") if file.is_file() else None
        if file.exists() and old != "" and not is_written_config(old or "", _node_of(old)):
            if _node_of(old) == url:
                return
            raise InputError(f"{file} exists, and is not as this command wrote it.", remedy="Name another file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        draft.write_text(config_text(url))
        draft.replace(file)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.", remedy="Name another file.") from None


def _node_of(text: str | None) -> str:
    with suppress(tomllib.TOMLDecodeError, LookupError, TypeError):
        values = tomllib.loads(text or "")
        return str(values["networks"][values["network"]]["full_node"])
    return ""
