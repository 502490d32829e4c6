"""The tools for one action. Each becomes an intent, with the same simulation, policy and confirmation."""

from functools import partial
from typing import Any

from tronplan.actions import approve, buy_resource, call_contract, common, swap
from tronplan.intent.schema import intent_schema
from tronplan.mcp.paging import PLAN_RESULTS
from tronplan.mcp.plans import submit
from tronplan.mcp.tool import Call, Tool, arguments_schema, undescribed
from tronplan.model.reads import NoActionNeeded
from tronplan.model.results import Result
from tronplan.operations.single_action import ensuring_intent, single_intent
from tronplan.operations.spelling import OPTIONS

TOKEN_AMOUNT = {
    "amount": {"type": "string", "description": 'With its symbol ("100 USDT"), or "all". A bare number is refused.'},
    "amount_base_units": {"type": "string", "description": "In place of amount"},
}
SWAP = {name: swap.PARAMS[name] for name in ("from_token", "to_token", "slippage")} | TOKEN_AMOUNT
CALLDATA = {
    name: call_contract.PARAMS[name] for name in ("contract_address", "function_selector", "parameters", "data")
}

_OPTIONS = {name: intent_schema()["properties"][name] for name in OPTIONS}
_DESCRIBED_ELSEWHERE = ("to", "reference", "fee_limit_sun", *OPTIONS)
_CONFIRMATION = (
    " Returns a simulation and a plan_id for confirm_intent, or runs with auto_execute. For two or more operations "
    "use execute_intent."
)


async def _act(action: str, call: Call) -> Result:
    return await submit(call, await single_intent(call.service.runtime, action, call.arguments))


async def _ensure(call: Call) -> Result:
    document = await ensuring_intent(call.service.runtime, call.arguments)
    return document if isinstance(document, NoActionNeeded) else await submit(call, document)


def _tool(name: str, action: str, title: str, use: str, params: dict[str, Any], required: list[str]) -> Tool:
    is_ensuring = action == "ensure"
    return Tool(
        name=name,
        title=title,
        description=use + _CONFIRMATION,
        input_schema=arguments_schema(undescribed(params | _OPTIONS, _DESCRIBED_ELSEWHERE), required),
        results=(*PLAN_RESULTS, NoActionNeeded) if is_ensuring else PLAN_RESULTS,
        run=_ensure if is_ensuring else partial(_act, action),
        access="spending",
        effect="spends",
    )


TOOLS = (
    _tool(
        "transfer_trx",
        "transfer_trx",
        "Send TRX",
        "Use for one TRX payment. Give one of amount, amount_trx and amount_sun.",
        {
            "to": common.ADDRESS,
            "amount": {"type": "string", "description": 'With its unit ("1.5 TRX"). A bare number is refused.'},
            "amount_trx": {"type": ["string", "number"]},
            "amount_sun": {"type": ["string", "integer"]},
            **common.ON_CHAIN,
        },
        ["to"],
    ),
    _tool(
        "transfer_trc20",
        "transfer_trc20",
        "Send a token",
        "Use for one payment in USDT or another TRC-20 token. Energy is rented if that beats burning.",
        {"to": common.ADDRESS, "token": common.TOKEN, **TOKEN_AMOUNT, **common.CALL},
        ["to", "token"],
    ),
    _tool(
        "execute_swap",
        "swap",
        "Swap on SunSwap V2",
        "Use for one swap, when you must see its result before deciding more. Adds the exact approval that it needs.",
        SWAP | common.CALL,
        ["from_token", "to_token"],
    ),
    _tool(
        "approve_trc20",
        "approve",
        "Set a token allowance",
        'Use to let a spender take tokens, or to revoke that with amount "0". "unlimited" may need a person.',
        {"token": common.TOKEN, "spender": approve.PARAMS["spender"], **TOKEN_AMOUNT, **common.CALL},
        ["token", "spender"],
    ),
    _tool(
        "call_contract",
        "call_contract",
        "Call a contract",
        "Use for one call that changes a contract's state; read_contract only reads.",
        {
            **CALLDATA,
            "call_value_trx": {"type": ["string", "number"], "description": "TRX to send with it"},
            "call_value_sun": {"type": ["string", "integer"]},
            **common.CALL,
        },
        ["contract_address"],
    ),
    _tool(
        "create_order",
        "buy_resource",
        "Rent energy or bandwidth",
        "Use to rent an amount from the cheapest provider, for any address. Other tools rent what they need "
        "themselves. The run ends when the chain shows the delivery.",
        buy_resource.PARAMS | {"max_price_sun": {"type": "number", "description": "Cap on the cost of one unit"}},
        ["resource_type", "amount"],
    ),
    _tool(
        "ensure_resources",
        "ensure",
        "Top up energy or bandwidth",
        "Use to bring an address up to a level: it rents only what is lacking, or answers no_action_needed.",
        {
            "energy_minimum": {"type": "integer"},
            "bandwidth_minimum": {"type": "integer"},
            **{name: buy_resource.PARAMS[name] for name in ("target_address", "duration_hours")},
        },
        [],
    ),
)
