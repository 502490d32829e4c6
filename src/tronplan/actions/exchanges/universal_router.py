"""SunSwap's Universal Router, which reaches the pools of every exchange, and whose owner pays most of the energy.

Whatever a call leaves in it goes to that owner, and its minimum may be held against a pool's figure and not against
what arrives. So every call ends by sending back the rest, and by checking the sender's own balance.
"""

from tronplan.actions.exchanges.exchange import Exchange, deadline_seconds
from tronplan.model.intent import Trade
from tronplan.model.plan import Route
from tronplan.model.view import Prepared, View
from tronplan.tron import abi, permit2, transaction
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX

_PRICE_ERRORS = ("V2TooLittleReceived", "V3TooLittleReceived", "V2TooMuchRequested", "V3TooMuchRequested")
# As they stand in the reason of a receipt, which is read without the router's ABI.
SLIPPAGE_REVERTS = tuple(f"0x{abi.selector(f'{name}()').hex()}" for name in _PRICE_ERRORS)
_COMMAND_FAILED = f"0x{abi.selector('ExecutionFailed(uint256,bytes)').hex()}"

_SWEEP, _PERMIT, _WRAP, _UNWRAP, _CHECK_BALANCE = 0x04, 0x0A, 0x0B, 0x0C, 0x0E
_THE_CALLER, _THE_ROUTER = Address.from_word(1), Address.from_word(2)  # As recipients.


def route_through(route: Route, trade: Trade, view: View) -> Route | None:
    """The same swap by this router. None if the network has none, or it would need a permit that cannot be signed."""
    router, permits = view.names.routers.universal_router, view.names.routers.permit2
    if router is None:
        return None
    route = route.model_copy(update={"router": router, "is_universal": True})
    if trade.asset == TRX:
        return route
    if permits is None or route.most_in > permit2.UNLIMITED:
        return None
    route = route.model_copy(update={"spender": permits})
    if (allowed := _allowance(route, view)) is None:
        return None
    if allowed.amount >= route.most_in and allowed.expires_seconds >= deadline_seconds(view) + 3_600:
        return route
    return None if view.sender in view.names.without_own_key else route.model_copy(update={"has_permit": True})


def prepare(exchange: Exchange, trade: Trade, route: Route, view: View) -> Prepared:
    assert route.router
    commands: list[tuple[int, bytes]] = []
    least, deadline, permit_digest = route.minimum_out, deadline_seconds(view), None
    if trade.asset == TRX:
        commands.append((_WRAP, abi.words(_THE_ROUTER.word, route.most_in)))
    elif route.has_permit:
        assert route.spender
        nonce = allowed.nonce if (allowed := _allowance(route, view)) else 0
        permit = permit2.Permit(route.path[0], min(route.most_in, permit2.UNLIMITED), deadline, nonce, route.router)
        permit_digest = permit.digest(route.spender, view.chain_id)
        commands.append((_PERMIT, permit.with_blank_signature()))
    path_type, path = exchange.universal_path(route)
    amounts = (least, route.most_in) if route.is_exact_output else (route.amount_in, least)
    swap = (_THE_ROUTER if trade.to_asset == TRX else _THE_CALLER, *amounts, path, trade.asset != TRX)
    types = f"address,uint256,uint256,{path_type},bool"
    commands.append((exchange.UNIVERSAL_COMMANDS[route.is_exact_output], abi.pack(types, *swap)))
    if trade.to_asset == TRX:
        commands.append((_UNWRAP, abi.words(_THE_CALLER.word, least)))
    if trade.asset == TRX and (route.is_exact_output or exchange.MAY_FILL_IN_PART):
        commands.append((_UNWRAP, abi.words(_THE_CALLER.word, 0)))
    if exchange.MAY_FILL_IN_PART and not route.is_exact_output:
        commands += [(_SWEEP, abi.words(token.word, _THE_CALLER.word, 0)) for token in route.path[1:-1]]
    if trade.to_asset != TRX:
        balance = (view.balance(trade.to_asset) or 0) + least
        commands.append((_CHECK_BALANCE, abi.words(view.sender.word, route.path[-1].word, balance % 2**256)))
    codes, inputs = zip(*commands, strict=True)
    data = abi.call("execute(bytes,bytes[],uint256)", bytes(codes), inputs, deadline)
    operation = transaction.call(view.sender, route.router, data, route.most_in if trade.asset == TRX else 0)
    return Prepared(operation, route, permit_digest)


def failed_its_balance_check(reason: str) -> bool:
    """Only that command and a permit fail in this way, and a permit is the first."""
    return _COMMAND_FAILED in reason and _COMMAND_FAILED + abi.words(0).hex() not in reason


def _allowance(route: Route, view: View) -> permit2.Allowance | None:
    assert route.router and route.spender
    answer = view.call(route.spender, permit2.allowance(view.sender, route.path[0], route.router))
    return permit2.Allowance.decode(answer) if answer else None
