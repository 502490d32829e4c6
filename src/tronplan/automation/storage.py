"""Stores changed rules together with their notices, and tells which chain's rules are meant."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tronplan.automation.notices import rule_notices
from tronplan.errors import NodeUnavailable
from tronplan.model.rule import Rule
from tronplan.runtime.runtime import Runtime

NODE_PATIENCE_SECONDS = 5


async def save(runtime: Runtime, changed: Sequence[Rule]) -> list[Rule]:
    """Those that were written. Another process had changed the others first."""
    return await runtime.store.rules.save(changed, partial(rule_notices, runtime.config.settings.channels))


async def chain_id_of_rules(runtime: Runtime) -> int | None:
    """Rules must be listed, stopped and reported on while the node is down, so then the newest rule's is taken."""
    with suppress(NodeUnavailable, TimeoutError):
        return await asyncio.wait_for(runtime.chain_id(), NODE_PATIENCE_SECONDS)
    return await runtime.store.rules.newest_chain_id(runtime.network_name)
