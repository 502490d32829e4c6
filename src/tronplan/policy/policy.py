"""Judges a plan by its simulated effects, however its steps are spelled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from tronplan.errors import ConfigError, InputError
from tronplan.model.intent import Asset, Step, place
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Forecast, Hazard, Plan
from tronplan.model.settings import PolicySettings
from tronplan.policy.limits import exposure, limit_of, parse_limits, unforeseen_burn_sun
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import MAINNET_CHAIN_ID

VAST_ALLOWANCE = 2**96 - 1  # As good as unlimited, so that "one less than unlimited" gains nothing.
RUINOUS_IMPACT_MILLIONTHS = 100_000


@dataclass(frozen=True)
class Verdict:
    status: Literal["ready_to_execute", "needs_approval", "refused"]
    reason: Failure | None = None
    doubts: tuple[str, ...] = ()  # Why it needs approval.

    def blocks(self, *, approved: bool) -> Failure | None:
        return None if approved and self.status == "needs_approval" else self.reason


def at_stake(plan: Plan, forecasts: Sequence[Forecast] | None = None, cost_sun: int | None = None) -> dict[Asset, int]:
    """By default as planned; a run passes its newer figures. A deposit counts, since all of it can be lost."""
    forecasts = plan.forecasts if forecasts is None else forecasts
    cost_sun = plan.cost_sun + plan.refund_sun if cost_sun is None else cost_sun
    return exposure(plan.intent, forecasts, cost_sun + unforeseen_burn_sun(plan.intent, forecasts))


class Policy:
    def __init__(self, settings: PolicySettings | None, names: Names, knows_all_accounts: bool = True) -> None:
        self.settings, self._knows_all_accounts = settings, knows_all_accounts
        self._rules = settings or PolicySettings()
        self._names = names
        self._per_plan, self._per_day, self._approval = (
            self._limits(name) for name in ("max_per_plan", "max_per_day", "approval_above")
        )
        self.has_daily_limit = bool(self._per_day)  # Without one, `spent_today` need not be read.
        self._limited = {*self._per_plan, *self._per_day, *self._approval}
        self._listed = {TRX, *map(str, names.tokens.values())}

    def _limits(self, name: str) -> dict[Asset, Fraction]:
        try:
            return parse_limits(getattr(self._rules, name) or (), self._names)
        except InputError as error:
            raise ConfigError(f"[policy] {name}: {error.message}") from None

    def judge(
        self,
        plan: Plan,
        spent_today: Mapping[Asset, int],
        amounts: Mapping[Asset, int] | None = None,
        *,
        hazards: Sequence[Hazard] = (),
    ) -> Verdict:
        """`spent_today` leaves this plan out. `amounts` replaces what the plan itself puts at stake.

        `hazards` are weighed until a plan is admitted; a run that has begun does not stop for one.
        """
        amounts = at_stake(plan) if amounts is None else amounts
        if denial := next(self._denials(plan, amounts, spent_today), None):
            remedy = "Nothing was spent. Only the operator can change the policy, in the configuration."
            return Verdict("refused", Failure(error="POLICY_DENIED", message=denial, remedy=remedy))
        held = [f"it has the hazard {hazard.code}" for hazard in hazards if self._rules.approval_on_hazard]
        if doubts := list(dict.fromkeys([*held, *self._approval_reasons(plan, amounts)]))[:5]:
            message = f"A person must approve this plan: {'; '.join(doubts)}."
            remedy = f"Ask the operator to run `tronplan approve {plan.id}`, or to approve it on the web page."
            reason = Failure(error="APPROVAL_REQUIRED", message=message, remedy=remedy)
            return Verdict("needs_approval", reason, tuple(doubts))
        return Verdict("ready_to_execute")

    def _denials(self, plan: Plan, amounts: Mapping[Asset, int], spent_today: Mapping[Asset, int]) -> Iterator[str]:
        if self.settings is None:
            return
        for number, (step, forecast, sender) in enumerate(plan.simulated(), 1):
            for violation in self._allowlist_violations(step, forecast, sender):
                yield f"{place(number, step)} {violation}."
        for asset, amount in amounts.items():
            included = "fees, rent and deposit" if plan.refund_sun else "fees and rent"
            token, fees = plan.token(asset), f", {included} included" if asset == TRX else ""
            stake = f"The plan puts {token.text(amount)} at stake{fees}"
            if (limit := limit_of(self._per_plan, asset, token)) is not None and amount > limit:
                yield f"{stake}; max_per_plan is {token.text(limit)}."
            spent = spent_today.get(asset, 0)
            if (limit := limit_of(self._per_day, asset, token)) is not None and spent + amount > limit:
                yield f"{stake}, after {token.text(spent)} in the last 24 hours; max_per_day is {token.text(limit)}."

    def _allowlist_violations(self, step: Step, forecast: Forecast, sender: Address) -> Iterator[str]:
        recipients, contracts = self._rules.allowed_recipients, self._rules.allowed_contracts
        if recipients is not None:
            named = [step.named_recipient] if step.named_recipient else []
            trusted = contracts or () if step.raw_call else named if step.is_internal else ()
            for address in sorted({*named, *forecast.recipients(sender)} - {sender, *recipients, *trusted}):
                yield f"gives to {address}, which is not in allowed_recipients"
        if contracts is not None:
            tokens = set(step.assets) - self._listed
            called = {step.raw_call.contract} if step.raw_call else set(map(Address.parse, tokens))
            for address in sorted(called - set(contracts)):
                yield f"calls {address}, which is not in allowed_contracts"
        if recipients is not None or contracts is not None:
            spenders = {*self._names.spender_names, *(recipients or ()), *(contracts or ())}
            for grant in forecast.grants:
                if grant.amount and grant.spender not in spenders:
                    yield f"gives an allowance to {grant.spender}, which is in no list of allowed addresses"

    def _approval_reasons(self, plan: Plan, amounts: Mapping[Asset, int]) -> Iterator[str]:
        if plan.chain_id == MAINNET_CHAIN_ID and self._rules.is_empty:
            yield "on mainnet every plan needs approval until a policy is set (`tronplan doctor` prints a starter)"
        if self.settings is None:
            return
        for asset, amount in amounts.items():
            token = plan.token(asset)
            if self._limited and asset not in self._limited:
                yield f"it spends {token.text(amount)}, and the policy has no limit for that asset"
            elif (limit := limit_of(self._approval, asset, token)) is not None and amount > limit:
                yield f"{token.text(amount)} is above approval_above, {token.text(limit)}"
        for number, (step, forecast) in enumerate(zip(plan.intent.steps, plan.forecasts, strict=False), 1):
            vast = any(grant.amount >= VAST_ALLOWANCE for grant in forecast.grants)
            if vast and not self._rules.allow_unlimited_approval:
                yield f"step {number} gives an unlimited approval"
            if self._limited or self._rules.allowed_recipients is not None:
                yield from (f"step {number} {doubt}" for doubt in self._step_approval_reasons(step, forecast))

    def _step_approval_reasons(self, step: Step, forecast: Forecast) -> Iterator[str]:
        known = self._listed | self._limited | set(map(str, self._rules.allowed_contracts or ()))
        if step.commitment:
            yield step.commitment
        if forecast.inexact:
            yield "is not exact"
        if step.raw_call and not self._knows_all_accounts:
            yield "is a call, and may draw on a wallet whose key file is damaged (`tronplan wallet show` names it)"
        if forecast.unmeasured:
            yield f"gives away an asset of {forecast.unmeasured[0]} that no limit can measure"
        if step.output_asset and step.output_asset not in known:
            yield f"swaps into {step.output_asset}, a token that the configuration does not name"
        if forecast.route and forecast.route.impact_millionths >= RUINOUS_IMPACT_MILLIONTHS:
            yield "swaps in a pool too small for it"
        if forecast.route and forecast.route.shortfall_millionths >= RUINOUS_IMPACT_MILLIONTHS:
            yield "swaps at a far worse price than another pool quotes"
        if step.grantee and forecast.amount and self._limited and step.asset not in self._limited:
            yield "approves an asset that has no limit"
