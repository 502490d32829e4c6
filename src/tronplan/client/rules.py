"""All that can be done with standing orders and monitors. Every face comes here."""

from tronplan.client.plans import Plans
from tronplan.client.runtime import Runtime
from tronplan.errors import InputError
from tronplan.model.rules import RuleList, RuleResult


class Rules:
    def __init__(self, runtime: Runtime, plans: Plans) -> None:
        self._runtime, self._plans = runtime, plans

    async def create_standing_order(self, document: object) -> RuleResult:
        raise NotImplementedError

    async def create_monitor(self, document: object) -> RuleResult:
        raise NotImplementedError

    async def standing_orders(self, status: str | None = None, limit: int = 100, offset: int = 0) -> RuleList:
        return RuleList(network=self._runtime.network_name, rules=[], total=0, warnings=[])

    async def monitors(self, status: str | None = None, limit: int = 100, offset: int = 0) -> RuleList:
        return RuleList(network=self._runtime.network_name, rules=[], total=0, warnings=[])

    async def get(self, rule_id: str) -> RuleResult:
        raise InputError(f"There is no rule {rule_id[:60]!r}.", code="NOT_FOUND")

    async def pause(self, rule_id: str, paused: bool = True) -> RuleResult:
        return await self.get(rule_id)

    async def cancel(self, rule_id: str) -> RuleResult:
        return await self.get(rule_id)

    async def approve(self, rule_id: str) -> RuleResult:
        """A person's act, at a terminal or on the web page. No tool may reach this."""
        return await self.get(rule_id)
