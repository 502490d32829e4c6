"""Each command's arguments and help."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from tronplan import cli
from tronplan.cli import output
from tronplan.errors import InputError

Token = Annotated[str | None, Option("--token", metavar="TOKEN", help="For the rows of a table that name no token.")]
OnFailure = Annotated[
    Literal["stop", "continue"] | None,
    Option("--on-failure", help="With continue, a transfer that fails is left out and the rest are paid."),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask. This is never an approval.")]
InFull = Annotated[bool, Option("--full", help="List every step of a long plan.")]
ReadOnly = Annotated[bool, Option("--read-only", help="Offer nothing that spends.")]
Tools = Annotated[Literal["all", "core"], Option("--tools", help="Which MCP tools to list; core is a third as long.")]
PlanId = Annotated[str, Argument(metavar="PLAN_ID", help="As `tronplan status` lists it.")]
WalletName = Annotated[str, Argument(metavar="NAME", help="What an intent calls it in `from`.")]
Network = Annotated[str | None, Option("--network", metavar="NAME", help="Another than the configured one.")]
Account = Annotated[str | None, Argument(metavar="ADDRESS", help="Or a name. By default, the wallet.")]
MoreTokens = Annotated[list[str] | None, Option("--token", metavar="ADDRESS", help="Check this token too.")]

DEFAULT_PORT, DEFAULT_SANDBOX_PORT, MAX_PORT = 8000, 8090, 65_535


def demo() -> None:
    """Run an example on a throwaway sandbox."""
    cli.demo.run()


def simulate(
    file: Annotated[str, Argument(metavar="FILE", help="An intent in JSON, - for standard input, or a payout table.")],
    token: Token = None,
    sender: Annotated[
        str | None, Option("--from", metavar="ADDRESS", help="Or a name: simulate as this sender. Needs no key.")
    ] = None,
    trace: Annotated[bool, Option("--trace", help="Show each step's calls, with the energy of each.")] = False,
    on_failure: OnFailure = None,
    in_full: InFull = False,
) -> None:
    """Show a plan and its id. Spends nothing."""
    cli.planning.simulate(file, token=token, sender=sender, trace=trace, on_failure=on_failure, in_full=in_full)


def execute(
    target: Annotated[str, Argument(metavar="FILE|PLAN_ID", help="What `simulate` takes, or the id that it gave.")],
    token: Token = None,
    yes: Yes = False,
    again: Annotated[bool, Option("--again", help="Really repeat steps that have just run.")] = False,
    key: Annotated[
        str | None, Option("--idempotency-key", metavar="KEY", help="The same key later reports the same run.")
    ] = None,
    on_failure: OnFailure = None,
    in_full: InFull = False,
) -> None:
    """Show a plan, ask, run it and wait."""
    cli.planning.execute(target, token=token, yes=yes, again=again, key=key, on_failure=on_failure, in_full=in_full)


def sweep(
    wallet: Annotated[str, Argument(metavar="WALLET", help="One with a `count` of addresses, such as deposits.")],
    token: Annotated[str, Option("--token", metavar="TOKEN", help="A symbol or an address.")],
    to: Annotated[str, Option("--to", metavar="ADDRESS", help="Or a name.")],
    minimum: Annotated[str | None, Option(metavar="AMOUNT", help='Leave those that hold less, as "5 USDT".')] = None,
    sponsor: Annotated[str | None, Option(metavar="WALLET", help="Pays the fees. By default, the wallet.")] = None,
    yes: Yes = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the plan.")] = False,
    max_cost: Annotated[str | None, Option("--max-cost-trx", metavar="TRX", help="Cap on all the fees.")] = None,
    key: Annotated[
        str | None, Option("--idempotency-key", metavar="KEY", help="The same key later reports the same run.")
    ] = None,
    in_full: InFull = False,
) -> None:
    """Collect a token from a wallet's many addresses."""
    arguments = {"wallet": wallet, "token": token, "to": to, "minimum": minimum, "sponsor": sponsor}
    options = {"dry_run": dry_run, "max_cost_trx": max_cost, "idempotency_key": key}
    cli.planning.sweep_wallet(arguments | options, yes=yes, in_full=in_full)


def status(
    plan_id: Annotated[
        str | None, Argument(metavar="PLAN_ID", help="Or an idempotency key. Without it, the latest plans are listed.")
    ] = None,
    key: Annotated[str | None, Option("--idempotency-key", "--key", metavar="KEY", help="In place of the id.")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for its end, and carry it on if its process died.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Write each row's transaction, result and cost.")] = False,
    unpaid: Annotated[bool, Option("--unpaid", help="With --csv: only the rows that are proved unpaid.")] = False,
    limit: Annotated[int, Option(min=1, max=10_000, metavar="N", help="How many plans to list.")] = 20,
    in_full: InFull = False,
) -> None:
    """Show a plan or its run, or list the latest plans."""
    if unpaid and not as_csv:
        raise InputError("--unpaid goes with --csv.", remedy="Add --csv.")
    wanted = {"plan_id": plan_id, "idempotency_key": key}
    if plan_id is None and key is None:
        if wait or as_csv:
            raise InputError("--wait and --csv need a plan's id.", remedy="`tronplan status` lists the plans.")
        cli.runs.list_plans(limit)
    elif as_csv:
        cli.runs.write_csv(wanted, wait=wait, only_unpaid=unpaid)
    else:
        cli.runs.status(wanted, wait=wait, in_full=in_full)


def history(
    since: Annotated[str | None, Option(metavar="WHEN", help="2026-03, 2026-03-01 or 2026-03-01T09:00Z. UTC.")] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="A month or a day is included whole.")] = None,
    address: Annotated[str | None, Option("--address", metavar="ADDRESS", help="Sender or recipient.")] = None,
    token: Annotated[str | None, Option("--token", metavar="TOKEN", help="A symbol or an address.")] = None,
    reference: Annotated[str | None, Option(metavar="TEXT", help="A step's whole reference.")] = None,
    key: Annotated[str | None, Option("--idempotency-key", "--key", metavar="KEY", help="With its resumes.")] = None,
    direction: Annotated[str | None, Option(metavar="out|in")] = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Part of a name, a reference or an address.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Lines in a page. By default 50.")] = None,
    cursor: Annotated[str | None, Option(metavar="NEXT", help="Go on after the page that gave this.")] = None,
    everything: Annotated[bool, Option("--all", help="All pages, with their totals.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="All pages, for a spreadsheet, in whole tokens.")] = False,
) -> None:
    """List the payments of all plans, newest first."""
    if limit is not None and (everything or as_csv):
        raise InputError("--all and --csv give every page.", remedy="Leave out --limit, and use --since and --until.")
    arguments = {"since": since, "until": until, "address": address, "token": token, "reference": reference}
    arguments |= {"idempotency_key": key, "direction": direction, "search": search, "cursor": cursor}
    if as_csv and not output.is_json():
        cli.history.write_csv(arguments)
    else:
        cli.history.show({**arguments, "limit": limit}, everything=everything or as_csv)


def resume(
    plan_id: PlanId,
    skip: Annotated[list[str] | None, Option(metavar="STEP", help="Leave a step out: 3, or row:212.")] = None,
    change: Annotated[
        list[str] | None, Option(metavar="STEP.FIELD=VALUE", help="Such as 2.slippage=1 or row:212.to=ADDRESS.")
    ] = None,
    max_cost_trx: Annotated[str | None, Option(metavar="TRX", help="The most that the rest may cost.")] = None,
    yes: Yes = False,
    in_full: InFull = False,
) -> None:
    """Do the steps that a stopped run did not do."""
    cli.runs.resume(plan_id, skip=skip or (), change=change or (), max_cost_trx=max_cost_trx, yes=yes, in_full=in_full)


def cancel(plan_id: PlanId) -> None:
    """Stop a run between steps, or withdraw a plan."""
    cli.runs.cancel(plan_id)


def approve(identifier: Annotated[str, Argument(metavar="ID", help="A plan's or a rule's.")]) -> None:
    """Approve a plan, or a rule that spends, in person.

    It needs a terminal, and no flag skips the question. Approving a plan starts it.
    """
    cli.planning.approve(identifier)


def prices(
    amount: Annotated[int | None, Option(metavar="N", help="Units. By default, enough for a USDT transfer.")] = None,
    network: Network = None,
    resource: Annotated[str, Option(metavar="energy|bandwidth")] = "energy",
    hours: Annotated[float, Option(metavar="N", help="The term of the rental.")] = 1,
    history: Annotated[bool, Option("--history", help="Plot the prices seen before.")] = False,
    days: Annotated[int, Option(min=1, max=90, metavar="N", help="How far back --history goes.")] = 7,
) -> None:
    """Compare the providers' prices with burning TRX.

    With no configuration at all, the network is mainnet.
    """
    if history:
        cli.prices.history(network, resource, days)
    else:
        cli.prices.current(network, resource, amount, hours)


def portfolio(address: Account = None, tokens: MoreTokens = None) -> None:
    """Show what a wallet or an address holds."""
    cli.lookups.portfolio(address, tokens)


def allowances(
    address: Account = None,
    tokens: MoreTokens = None,
    spenders: Annotated[list[str] | None, Option("--spender", metavar="ADDRESS", help="Check this one too.")] = None,
    revoke: Annotated[bool, Option("--revoke", help="Plan to revoke them all, ask, and run it.")] = False,
    yes: Yes = False,
) -> None:
    """Show who may spend a wallet's tokens."""
    cli.lookups.allowances(address, tokens, spenders, revoke=revoke, yes=yes)


def contract(address: Annotated[str, Argument(metavar="ADDRESS", help="Or a token's symbol.")]) -> None:
    """List a contract's functions."""
    cli.lookups.contract(address)


def contacts() -> None:
    """List the names that stand for addresses."""
    cli.lookups.contacts()


def doctor(
    network: Network = None,
    compare: Annotated[
        int | None,
        Option(
            "--compare", metavar="N", min=1, max=10_000, help="Run N recent calls here and on the node, and compare."
        ),
    ] = None,
) -> None:
    """Check node, contracts, providers, key and database."""
    cli.doctor.run(network, compare)


def mcp(read_only: ReadOnly = False, tools: Tools = "all") -> None:
    """Serve MCP on standard input and output."""
    from tronplan.config.loading import load_config
    from tronplan.mcp import stdio

    stdio.run(load_config(), read_only=read_only, tool_set=tools)


def serve(
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", min=0, max=MAX_PORT, metavar="PORT")] = DEFAULT_PORT,
    read_only: ReadOnly = False,
    tools: Tools = "all",
) -> None:
    """Serve MCP, the REST API and the web page over HTTP, with a worker."""
    cli.serve.run(host=host, port=port, read_only=read_only, tool_set=tools)


def worker() -> None:
    """Run plans, standing orders and monitors."""
    cli.services.work()


def sandbox_serve(
    port: Annotated[
        int, Option("--port", min=0, max=MAX_PORT, metavar="PORT", help="0 takes any free port.")
    ] = DEFAULT_SANDBOX_PORT,
    block_time: Annotated[float | None, Option(metavar="SECONDS", help="It is remembered. At first it is 1.")] = None,
    write_config: Annotated[
        Path | None, Option(metavar="FILE", help="Write a configuration that points another tronplan here.")
    ] = None,
) -> None:
    """Serve the sandbox's node and providers on 127.0.0.1."""
    cli.services.serve_sandbox(port, block_time, write_config)


def sandbox_fund(
    address: Account = None,
    trx: Annotated[str, Option("--trx", metavar="AMOUNT")] = "10000",
    usdt: Annotated[str, Option("--usdt", metavar="AMOUNT")] = "1000",
    usdd: Annotated[str, Option("--usdd", metavar="AMOUNT")] = "0",
) -> None:
    """Give an address or a wallet play money."""
    cli.funding.fund(address, {"TRX": trx, "USDT": usdt, "USDD": usdd})


def sandbox_treasury(
    keys: Annotated[list[str], Argument(metavar="KEY...", help="Wallets or addresses.")],
    threshold: Annotated[int, Option("--threshold", min=1, metavar="N", help="How many must sign.")] = 2,
) -> None:
    """Make an account that takes several signatures."""
    cli.funding.treasury(keys, threshold)


def sandbox_reset() -> None:
    """Start the sandbox again from a new genesis."""
    cli.services.reset_sandbox()


def wallet_new(
    name: WalletName = "default",
    phrase: Annotated[bool, Option("--phrase", help="Make a recovery phrase, and show it once.")] = False,
) -> None:
    """Make a key, and store it encrypted."""
    cli.wallet.new(name, as_phrase=phrase)


def wallet_import(name: WalletName = "default") -> None:
    """Store a key or a recovery phrase of yours, encrypted.

    The key is read from a hidden prompt, standard input or TRON_PRIVATE_KEY, and never from an argument.
    """
    cli.wallet.bring(name)


def wallet_show(name: Annotated[str | None, Argument(metavar="NAME", help="Only this one.")] = None) -> None:
    """List the wallets and their addresses."""
    cli.wallet_list.show(name)


def wallet_addresses(
    name: WalletName,
    start: Annotated[int, Option("--start", min=0, metavar="INDEX", help="The first to list.")] = 0,
    count: Annotated[int | None, Option("--count", min=1, metavar="N", help="By default, all the rest.")] = None,
) -> None:
    """List the addresses of a recovery phrase or an xpub."""
    cli.wallet_list.addresses(name, start, count)


def wallet_xpub(name: WalletName = "default") -> None:
    """Show a phrase's xpub, which can watch but not sign."""
    cli.wallet_list.xpub(name)


def signatures_export(
    plan_id: PlanId,
    valid_seconds: Annotated[
        int | None,
        Option("--valid-seconds", metavar="N", help="How long they can be sent. At most a day, the default."),
    ] = None,
    as_hex: Annotated[bool, Option("--hex", help="One on each line, as wallet-cli takes them.")] = False,
) -> None:
    """Write a waiting plan's transactions to standard output."""
    cli.signatures.export(plan_id, valid_seconds, as_hex=as_hex)


def signatures_sign(
    file: Annotated[str, Argument(metavar="FILE", help="What `export` wrote. The signature is added to it.")],
    wallet: Annotated[str | None, Option("--wallet", metavar="NAME", help="Another than the default.")] = None,
    yes: Yes = False,
) -> None:
    """Show what a file's transactions do, ask, and sign. Needs no node."""
    cli.signatures.sign(file, wallet, yes=yes)


def signatures_import(
    plan_id: PlanId,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Signed by us, TronWeb or wallet-cli.")],
) -> None:
    """Check and keep signatures. With enough, the plan runs."""
    cli.signatures.bring(plan_id, files)


def register(app: typer.Typer) -> None:
    for_plans = (demo, simulate, execute, sweep, status, history, resume, cancel, approve)
    for command in (*for_plans, prices, doctor, mcp, serve, worker):
        app.command()(command)
    for lookup in (portfolio, allowances, contract, contacts):
        app.command()(lookup)
    wallet = typer.Typer(help="Keys, in an encrypted keystore.")
    wallet.command("new")(wallet_new)
    wallet.command("import")(wallet_import)
    wallet.command("show")(wallet_show)
    wallet.command("addresses")(wallet_addresses)
    wallet.command("xpub")(wallet_xpub)
    app.add_typer(wallet, name="wallet")
    signatures = typer.Typer(help="For an account whose keys are elsewhere.")
    signatures.command("export")(signatures_export)
    signatures.command("sign")(signatures_sign)
    signatures.command("import")(signatures_import)
    app.add_typer(signatures, name="signatures")
    sandbox = typer.Typer(help="A TRON chain on this machine, with no real funds.")
    sandbox.command("serve")(sandbox_serve)
    sandbox.command("fund")(sandbox_fund)
    sandbox.command("treasury")(sandbox_treasury)
    sandbox.command("reset")(sandbox_reset)
    app.add_typer(sandbox, name="sandbox")
