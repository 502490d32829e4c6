"""`tronplan portfolio`, `allowances`, `contract` and `contacts`."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from tronplan.cli import output, planning
from tronplan.cli.session import ask
from tronplan.cli.views import components
from tronplan.config.loading import load_config
from tronplan.model.reads import Allowances, ContractDescription, Portfolio
from tronplan.operations.contracts import describe_contract
from tronplan.operations.holdings import get_allowances, get_portfolio
from tronplan.operations.plans import execute_intent
from tronplan.operations.reads import list_contacts


def portfolio(address: str | None, tokens: list[str] | None) -> None:
    held = ask(get_portfolio, {"address": address, "tokens": tokens})
    output.show(held, lambda: _portfolio_view(held))


def allowances(
    address: str | None, tokens: list[str] | None, spenders: list[str] | None, *, revoke: bool, yes: bool
) -> None:
    config = load_config()
    found = ask(get_allowances, {"address": address, "tokens": tokens, "spenders": spenders}, config)
    if not (revoke and found.allowances):
        output.show(found, lambda: _allowances_view(found))
        return
    # These were found just now, so revoking them is no repeat of an earlier run.
    intent = {"from": address, "steps": [each.revoke for each in found.allowances], "again": True}
    report = ask(execute_intent, intent, config, start=False, warnings=[found.message])
    planning.carry_out(config, report, yes=yes, in_full=True)


def contract(address: str) -> None:
    described = ask(describe_contract, {"contract_address": address})
    output.show(described, lambda: _contract_view(described))


def contacts() -> None:
    listed = ask(list_contacts, {})
    table = components.table("Contact", "Address")
    for each in listed.contacts:
        table.add_row(each.name, each.address)
    output.show(listed, lambda: Group(table if listed.contacts else "There is no contact.", listed.message))


def _portfolio_view(held: Portfolio) -> RenderableType:
    table = components.table("Asset", "Balance", numbers=["Balance"])
    table.add_row("TRX", held.balance)
    for name, sun in _stake_rows(held):
        if sun:
            table.add_row(name, components.trx(sun))
    for token in held.tokens:
        table.add_row(token.symbol + (", in base units" if token.decimals is None else ""), token.balance)
    rows = [
        ("Account", held.address + ("" if held.activated else ", not activated")),
        ("Energy", f"{held.energy.available:,}"),
        ("Bandwidth", f"{held.bandwidth.available:,}, and {held.bandwidth.free_available:,} free"),
    ]
    if held.voting_power:
        rows.append(("Votes", f"{sum(each.count for each in held.votes):,} cast, of {held.voting_power:,}"))
        rows += [("", f"{each.count:,} for {each.producer}") for each in held.votes]
    return Group(components.heading(held, rows), components.section(table), components.section(held.message))


def _stake_rows(held: Portfolio) -> Iterator[tuple[str, int | None]]:
    for stake in held.stake:
        yield f"TRX, staked for {stake.resource_type}", stake.staked_sun
        yield "  of that, delegated", stake.delegated_out_sun
    yield "TRX, unstaked and withdrawable", held.withdrawable_sun
    for each in held.unstaking:
        if not each.withdrawable:
            yield f"TRX, unstaking until {each.ends_at:%Y-%m-%d %H:%M} UTC", each.amount_sun
    when = f" from {held.next_claim_at:%Y-%m-%d %H:%M} UTC" if held.next_claim_at else ""
    yield f"TRX, rewards to claim{when}", held.rewards_sun


def _allowances_view(found: Allowances) -> RenderableType:
    table = components.table("Spender", "May spend", "")
    table.columns[0].no_wrap = True
    for each in found.allowances:
        until = f"until {each.expires_at:%Y-%m-%d %H:%M} UTC" if each.expires_at else None
        notes = filter(None, (each.spender_name, each.via and "inside Permit2", until))
        table.add_row(each.spender, each.amount_text, ", ".join(notes))
    views = [table, "Add --revoke to revoke them all."] if found.allowances else ["No allowance was found."]
    return Group(
        components.heading(found, [("Owner", found.address)]), *map(components.section, [*views, found.message])
    )


def _contract_view(described: ContractDescription) -> RenderableType:
    table = components.table("Function", "Parameters", "Returns", "Kind")
    for each in described.functions:
        returns = "?" if each.outputs is None else ", ".join(each.outputs)
        names = ", ".join(name or "_" for name in each.parameter_names)
        table.add_row(each.signature or f"{each.name}(…)", names, returns, each.mutability)
    facts = {"Contract": described.contract_address, "Name": described.name, "Proxy for": described.implementation}
    views: list[RenderableType] = [table] if described.functions else []
    views += [described.message] if described.message else []
    rows = [(name, text) for name, text in facts.items() if text]
    return Group(components.heading(described, rows), *map(components.section, views))
