"""From stored rows to the next move, the status and the failures."""

from itertools import product

import pytest

from tests.engine.rows import BUY, PAY, plan, rental, run, sent
from tests.support.stage import HOLDER
from tronplan.engine.progress import Move, Progress
from tronplan.model.market import Deposit
from tronplan.model.plan import Failure

REVERT = Failure(error="EXECUTION_REVERT", message="")
STOP = Failure(error="COST_EXCEEDED", message="")
ENDED, QUEUED = {"phase": "ended"}, {"phase": "queued", "opening": None}
FIRST, BOTH = [sent(1, "final")], [sent(1, "final"), sent(2, "final")]
LENT = [rental("delivered", staker="S"), sent(1, "final", purpose="delegate")]


def progress(rows, steps=(PAY, PAY), confirmation="included", **changes):
    return Progress(plan(*steps, confirmation=confirmation), run(*rows, **changes))


def dead(number, times, **fields):
    return [sent(number, "dead", attempt=attempt, **fields) for attempt in range(1, times + 1)]


DEPOSIT = Deposit(contract=HOLDER, stake_sun=1, sun=1, full_charge_sun=0, rent_fee_sun=0)
RENTED = [rental("delivered", deposit=DEPOSIT), sent(1, "final", purpose="delegate"), *BOTH]


def failed_returns(count, state="final"):
    return [sent(1, state, attempt=n, purpose="undelegate", failure=REVERT) for n in range(1, count + 1)]


CASES = {
    "in line": ([], QUEUED, Move.TAKE_TURN, "queued"),
    "cancelled in line": ([], QUEUED | {"cancelled": True}, Move.SETTLE, "queued"),
    "its turn": ([], {"opening": None}, Move.OPEN, "running"),
    "opened": ([], {}, Move.PROCEED, "running"),
    "in flight": ([sent(1, "pending")], {}, Move.WAIT, "running"),
    "in doubt": ([sent(1, "pending", in_doubt=True)], {}, Move.WAIT, "outcome_unknown"),
    "refused, not proved dead": ([sent(1, "pending", refusal="SIGERROR")], {}, Move.WAIT, "running"),
    "stopped in flight": ([sent(1, "pending")], {"stop": STOP}, Move.WAIT, "running"),
    "included": ([sent(1, "included")], {}, Move.PROCEED, "running"),
    "included, wants finality": ([sent(1, "included")], {"confirmation": "solidified"}, Move.WAIT, "running"),
    "final, wants finality": (FIRST, {"confirmation": "solidified"}, Move.PROCEED, "running"),
    "dead twice": (dead(1, 2), {}, Move.PROCEED, "running"),
    "dead thrice": (dead(1, 3), {}, Move.SETTLE, "running"),
    "dead of a lasting refusal": (dead(1, 1, refusal="SIGERROR"), {}, Move.SETTLE, "running"),
    "dead of a busy node": (dead(1, 1, refusal="SERVER_BUSY"), {}, Move.PROCEED, "running"),
    "signed anew": ([sent(1, "pending", attempt=2), *dead(1, 1)], {}, Move.WAIT, "running"),
    "failed, not final": ([sent(1, "included", failure=REVERT)], {}, Move.END, "running"),
    "all included": ([*FIRST, sent(2, "included")], {}, Move.END, "running"),
    "all final": (BOTH, {}, Move.SETTLE, "running"),
    "ended, not final": ([*FIRST, sent(2, "included")], ENDED, Move.WAIT, "all_steps_completed"),
    "ended, then a fork": ([*FIRST, sent(2, "pending")], ENDED, Move.WAIT, "outcome_unknown"),
    "ended, then dead": ([*FIRST, *dead(2, 1)], ENDED, Move.SETTLE, "partial_execution"),
    "ended with a step unsent": (FIRST, ENDED, Move.SETTLE, "partial_execution"),
    "ended with nothing": ([], ENDED | {"stop": STOP}, Move.SETTLE, "failed"),
    "cancelled": (FIRST, ENDED | {"cancelled": True}, Move.SETTLE, "cancelled"),
    "cancelled too late": (BOTH, ENDED | {"cancelled": True}, Move.SETTLE, "all_steps_completed"),
    "cancelled and failed": ([sent(1, "final", failure=REVERT)], ENDED | {"cancelled": True}, Move.SETTLE, "failed"),
    "order unknown": ([rental("unknown")], {}, Move.FOLLOW_RENTALS, "running"),
    "order placed, cancelled": ([rental()], {"cancelled": True}, Move.FOLLOW_RENTALS, "running"),
    "order refused": ([rental("refused")], {}, Move.PROCEED, "running"),
    "delegation in doubt": (
        [rental(staker="S"), sent(1, "pending", purpose="delegate", in_doubt=True)],
        {},
        Move.WAIT,
        "running",
    ),
    "stake out, steps to go": ([*LENT, sent(1, "included")], {}, Move.PROCEED, "running"),
    "stake out, steps not final": ([*LENT, *FIRST, sent(2, "included")], {}, Move.WAIT, "running"),
    "stake out, steps final": ([*LENT, *BOTH], {}, Move.RETURN_LOAN, "running"),
    "stake out, stopped": (LENT, {"stop": STOP}, Move.RETURN_LOAN, "running"),
    "return included": ([*LENT, *BOTH, sent(1, "included", purpose="undelegate")], {}, Move.END, "running"),
    "return dead": ([*LENT, *BOTH, *dead(1, 5, purpose="undelegate")], ENDED, Move.RETURN_LOAN, "all_steps_completed"),
    "return given up": ([*LENT, *BOTH, *dead(1, 6, purpose="undelegate")], {}, Move.SETTLE, "running"),
    "deposit never given up": ([*RENTED, *dead(1, 9, purpose="undelegate")], {}, Move.RETURN_LOAN, "running"),
    "return failed, not final": ([*RENTED, *failed_returns(1, "included")], {}, Move.WAIT, "running"),
    "return failed twice": ([*RENTED, *failed_returns(2)], {}, Move.RETURN_LOAN, "running"),
    "return failed thrice": ([*RENTED, *failed_returns(3)], {}, Move.SETTLE, "running"),
}


@pytest.mark.parametrize(("rows", "changes", "move", "status"), CASES.values(), ids=CASES)
def test_the_next_move_and_the_status(rows, changes, move, status):
    standing = progress(rows, **changes)
    assert (standing.next_move(), standing.status()) == (move, status)


@pytest.mark.parametrize(
    ("rows", "changes", "errors"),
    [
        (dead(1, 2), {}, {}),
        (dead(1, 3), {}, {1: "TRANSACTION_EXPIRED"}),
        (dead(1, 1, refusal="SIGERROR"), {}, {1: "TRANSACTION_REJECTED"}),
        (dead(1, 1), ENDED, {1: "TRANSACTION_EXPIRED"}),
        ([*dead(1, 2), sent(1, "final", attempt=3)], {}, {}),
        ([*dead(1, 1), sent(2, "included", failure=REVERT)], {}, {1: "TRANSACTION_EXPIRED", 2: "EXECUTION_REVERT"}),
        (FIRST, {"stop": STOP}, {2: "COST_EXCEEDED"}),
        ([sent(1, "pending")], {"stop": STOP}, {2: "COST_EXCEEDED"}),
        (dead(1, 1), {"stop": STOP.model_copy(update={"step": 1})}, {1: "COST_EXCEEDED"}),
        ([sent(1, "pending")], {"stop": STOP.model_copy(update={"step": 1})}, {}),
        (BOTH, {"stop": STOP}, {}),
    ],
)
def test_failures_by_step(rows, changes, errors):
    failures = progress(rows, **changes).failures
    assert [(failure.step, failure.error) for failure in failures.values()] == list(errors.items())


@pytest.mark.parametrize(
    ("step", "rows", "may_be_done"),
    [
        (PAY, [], False),
        (PAY, dead(1, 1), False),
        (PAY, [sent(1, "pending")], True),
        (PAY, [sent(1, "included", failure=REVERT)], True),
        (PAY, [sent(1, "final", failure=REVERT)], False),
        (PAY, [sent(1, "final", failure=REVERT, took_effect=True)], True),
        (PAY, [*dead(1, 1), sent(1, "final", attempt=2)], True),
        (PAY, [*LENT, rental("undelivered", number=2)], False),
        (BUY, [], False),
        (BUY, [rental("refused", explicit=True)], False),
        (BUY, [rental("undelivered", explicit=True)], True),
        (BUY, [rental("delivered", explicit=True, delivered=50_000)], True),
    ],
)
def test_a_step_is_done_again_only_if_it_is_proved_undone(step, rows, may_be_done):
    assert progress(rows, [step], **ENDED).may_be_done(1) == may_be_done
    assert progress(rows, [step]).may_be_done(1)


@pytest.mark.parametrize(("parts", "next_step"), [([97_000], 1), ([98_000], 2), ([50_000, 50_000], 2)])
def test_a_purchase_is_complete_once_its_own_rentals_add_up(parts, next_step):
    own = [rental("delivered", units, number=number, explicit=True) for number, units in enumerate(parts, 2)]
    assert progress([rental("delivered"), *own], [BUY, PAY]).next_step == next_step


def test_what_counts_as_spent():
    bought = [rental(state, number=number) for number, state in enumerate(["refused", "unknown", "undelivered"], 2)]
    lent = [rental("delivered", staker="S"), sent(1, "final", purpose="delegate", burn_sun=200)]
    standing = progress([*lent, *bought, sent(1, "final", failure=REVERT, burn_sun=7)])
    assert (standing.spent_sun, standing.committed_sun) == (6_000_207, 9_000_007)


def test_in_no_state_is_a_step_signed_twice_or_a_run_settled_early():
    fates = [None, "pending", "included", "final", "dead"]
    runs = [{}, ENDED, {"stop": STOP}, {"cancelled": True}]
    for *states, fails, order, changes in product(fates, fates, [None, REVERT], [None, "unknown", "refused"], runs):
        rows = [sent(number, state, failure=fails) for number, state in enumerate(states, 1) if state]
        standing = progress(rows + ([rental(order)] if order else []), **changes)
        if standing.next_move() is Move.PROCEED:
            assert states[standing.next_step - 1] in (None, "dead") and "pending" not in states
            assert not changes and order != "unknown" and not (fails and {"included", "final"} & set(states))
        if standing.next_move() is Move.SETTLE:
            assert not {"pending", "included"} & set(states) and order != "unknown"
