"""A page of the history."""

from rich.console import Group, RenderableType
from rich.text import Text

from tronplan.cli.output import Lines
from tronplan.cli.views import components
from tronplan.model.history import History, Payment
from tronplan.tron.amounts import trx_text
from tronplan.tron.text import counted, quoted


def history_view(history: History) -> RenderableType:
    heading = components.heading(history, [])
    if not history.payments:
        return Group(heading, components.section("There are no such payments."))
    table = components.table("Time (UTC)", "Payment", "Cost TRX", numbers=["Cost TRX"])
    for payment in history.payments:
        table.add_row(f"{payment.time:%Y-%m-%d %H:%M:%S}", _payment_text(payment), components.trx(payment.cost_sun))
    totals = history.totals
    sums = [("Listed", counted(totals.count, "line")), *totals.in_words(), ("Cost", trx_text(totals.cost_sun))]
    parts = [heading, components.section(table), components.section(components.facts(sums))]
    if history.next:
        more = f"There are older payments, which these totals leave out. Add --all, or --cursor {history.next}"
        parts.append(components.section(Lines(more, "dim")))
    return Group(*parts)


def _payment_text(payment: Payment) -> Text:
    nothing = "no payment" if payment.summary else f"fees only, for {payment.action}"
    what = Text(payment.amount_text if payment.amount != "0" else nothing, "bold")
    if payment.status != "completed":
        what.append(", ").append(components.status_text(payment.status))
    if not payment.final:
        what.append(", not solidified yet", "not bold yellow")
    party = f"from {payment.from_}" if payment.direction == "in" else payment.to and f"to {payment.to}"
    party = payment.summary or party
    party = f"{party} to {payment.to}" if payment.payment_id else party
    names = (("for", payment.label), ("reference", payment.reference), ("key", payment.idempotency_key))
    notes = [f"{name} {quoted(text, components.LONGEST_TEXT)}" for name, text in names if text]
    notes += [f"{payment.plan_id}, step {payment.step}"] if payment.plan_id else []
    return Text("\n").join([what, *map(Text, filter(None, [party])), *(Text(note, "dim") for note in notes)])
