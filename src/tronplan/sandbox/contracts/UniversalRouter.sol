// SPDX-License-Identifier: MIT
// The commands of SunSwap's Universal Router for V2, V3, wrapping and permits. Its owner keeps what a swap leaves behind.
pragma solidity 0.8.26;

import {Factory, Pool, Token, WrappedTrx} from "Sandbox.sol";
import {amountsIn} from "RouterV2.sol";
import {FactoryV3, agreed} from "PoolV3.sol";
import {PathReader, PathTrader, hopCount, tokenAt} from "RouterV3.sol";
import {Permit2} from "Permit2.sol";

contract UniversalRouter is PathTrader {
    uint256 private constant ALL_THAT_IS_HELD = 1 << 255;
    address private constant TRX = address(0);

    address public immutable owner;
    Factory private immutable pairs;
    WrappedTrx private immutable wrapped;
    Permit2 private immutable permit2;
    address private immutable usdt;
    bool public paused;
    bool public enableRecipientCheck;

    error BalanceTooLow();
    error EnforcedPause();
    error ExecutionFailed(uint256 commandIndex, bytes message);
    error InsufficientETH();
    error InsufficientToken();
    error InvalidCommandType(uint256 commandType);
    error LengthMismatch();
    error RecipientErr();
    error TransactionDeadlinePassed();
    error V2TooLittleReceived();
    error V2TooMuchRequested();
    error V3InvalidAmountOut();
    error V3TooLittleReceived();
    error V3TooMuchRequested();

    constructor(Factory pairs_, FactoryV3 factory_, WrappedTrx wrapped_, Permit2 permit2_) PathReader(factory_) {
        (owner, pairs, wrapped, permit2, usdt) = (msg.sender, pairs_, wrapped_, permit2_, factory_.usdt());
    }

    receive() external payable {}

    modifier byOwner() {
        require(msg.sender == owner);
        _;
    }

    function pause() external byOwner {
        paused = true;
    }

    function unpause() external byOwner {
        paused = false;
    }

    function setEnableRecipientCheck(bool value) external byOwner {
        enableRecipientCheck = value;
    }

    function execute(bytes calldata commands, bytes[] calldata inputs, uint256 deadline) external payable {
        if (block.timestamp > deadline) revert TransactionDeadlinePassed();
        if (paused) revert EnforcedPause();
        if (commands.length != inputs.length) revert LengthMismatch();
        address[][] memory touched = new address[][](commands.length);
        for (uint256 i; i < commands.length; i++) {
            uint8 command = uint8(commands[i]) & 0x3f;
            if (command == 0x0a || command == 0x0e) {
                (bool held, bytes memory reason) = command == 0x0a ? permit(inputs[i]) : checkBalance(inputs[i]);
                if (!held && commands[i] < 0x80) revert ExecutionFailed(i, reason);
            } else if (command == 0x00 || command == 0x01) touched[i] = swapOnV3(command == 0x00, inputs[i]);
            else if (command == 0x08 || command == 0x09) touched[i] = swapOnV2(command == 0x08, inputs[i]);
            else if (command == 0x02) touched[i] = pull(inputs[i]);
            else if (command == 0x0b) touched[i] = wrap(inputs[i]);
            else if (command == 0x0c) unwrap(inputs[i]);
            else if (command == 0x04) sweep(inputs[i]);
            else revert InvalidCommandType(command);
        }
        for (uint256 i; i < touched.length; i++) {
            for (uint256 j; j < touched[i].length; j++) send(touched[i][j], owner, holding(touched[i][j]));
        }
    }

    function permit(bytes calldata input) private returns (bool, bytes memory) {
        (Permit2.PermitSingle memory single, bytes memory signature) = abi.decode(input, (Permit2.PermitSingle, bytes));
        return address(permit2).call(abi.encodeCall(Permit2.permit, (msg.sender, single, signature)));
    }

    function checkBalance(bytes calldata input) private view returns (bool, bytes memory) {
        (address holder, Token token, uint256 least) = abi.decode(input, (address, Token, uint256));
        return (token.balanceOf(holder) >= least, abi.encodePacked(BalanceTooLow.selector));
    }

    function swapOnV3(bool exactIn, bytes calldata input) private returns (address[] memory tokens) {
        (address to, uint256 amount, uint256 limit, bytes memory path, bool callerPays) =
            abi.decode(input, (address, uint256, uint256, bytes, bool));
        address payer = callerPays ? msg.sender : address(this);
        if (exactIn) {
            if (amount == ALL_THAT_IS_HELD) amount = holding(tokenAt(path, 0));
            if (sell(path, amount, payer, recipient(to), 0) < limit) revert V3TooLittleReceived();
        } else {
            (, uint256 given) = buy(path, amount, limit, payer, recipient(to), 0);
            if (given != amount) revert V3InvalidAmountOut();
        }
        tokens = new address[](hopCount(path) + 1);
        for (uint256 i; i < tokens.length; i++) tokens[i] = tokenAt(path, i);
    }

    function checkInput(uint256 due, uint256 most) internal pure override {
        if (due > most) revert V3TooMuchRequested();
    }

    function swapOnV2(bool exactIn, bytes calldata input) private returns (address[] memory) {
        (address to, uint256 amount, uint256 limit, address[] memory path, bool callerPays) =
            abi.decode(input, (address, uint256, uint256, address[], bool));
        if (!exactIn && (amount = amountsIn(pairs, amount, path)[0]) > limit) revert V2TooMuchRequested();
        if (amount == ALL_THAT_IS_HELD && !callerPays) amount = holding(path[0]);
        pay(path[0], callerPays ? msg.sender : address(this), address(pairs.getPair(path[0], path[1])), amount);
        (to, amount) = (recipient(to), exactIn ? Token(path[path.length - 1]).balanceOf(recipient(to)) : 0);
        tradeOnV2(path, to);
        if (exactIn && Token(path[path.length - 1]).balanceOf(to) - amount < limit) revert V2TooLittleReceived();
        return path;
    }

    // Each pool trades all that it was sent. So an exact output, whose input was rounded up, can pay a little more.
    function tradeOnV2(address[] memory path, address to) private {
        for (uint256 i = 1; i < path.length; i++) {
            Pool pool = pairs.getPair(path[i - 1], path[i]);
            (uint256 heldIn, uint256 heldOut,) = pool.getReserves();
            bool down = path[i - 1] < path[i];
            if (!down) (heldIn, heldOut) = (heldOut, heldIn);
            uint256 net = (Token(path[i - 1]).balanceOf(address(pool)) - heldIn) * 997;
            uint256 out = net * heldOut / (heldIn * 1000 + net);
            address next = i + 1 < path.length ? address(pairs.getPair(path[i], path[i + 1])) : to;
            pool.swap(down ? 0 : out, down ? out : 0, next, "");
        }
    }

    function pull(bytes calldata input) private returns (address[] memory tokens) {
        (address token, address to, uint160 amount) = abi.decode(input, (address, address, uint160));
        permit2.transferFrom(msg.sender, recipient(to), amount, token);
        tokens = new address[](1);
        tokens[0] = token;
    }

    function wrap(bytes calldata input) private returns (address[] memory onlyTrx) {
        (address to, uint256 sun) = abi.decode(input, (address, uint256));
        if (sun == ALL_THAT_IS_HELD) sun = address(this).balance;
        if (sun > address(this).balance) revert InsufficientETH();
        wrapped.deposit{value: sun}();
        send(address(wrapped), recipient(to), sun);
        return new address[](1);
    }

    function unwrap(bytes calldata input) private {
        (address to, uint256 least) = abi.decode(input, (address, uint256));
        uint256 held = holding(address(wrapped));
        if (held < least) revert InsufficientETH();
        if (held > 0) wrapped.withdraw(held);
        send(TRX, recipient(to), held);
    }

    function sweep(bytes calldata input) private {
        (address token, address to, uint256 least) = abi.decode(input, (address, address, uint256));
        uint256 held = holding(token);
        if (held < least && token == TRX) revert InsufficientETH();
        if (held < least) revert InsufficientToken();
        send(token, recipient(to), held);
    }

    // Zero is nobody here, though it means the router in RouterV3.
    function recipient(address named) private view returns (address to) {
        to = named == address(1) ? msg.sender : named == address(2) ? address(this) : named;
        if (enableRecipientCheck && to != msg.sender && to != address(this)) revert RecipientErr();
    }

    function pay(address token, address payer, address to, uint256 amount) internal override {
        if (payer == address(this)) return send(token, to, amount);
        require(amount <= type(uint160).max);
        permit2.transferFrom(payer, to, uint160(amount), token);
    }

    function holding(address token) private view returns (uint256) {
        return token == TRX ? address(this).balance : Token(token).balanceOf(address(this));
    }

    function send(address token, address to, uint256 amount) private {
        if (amount == 0 || to == address(this)) return;
        if (token == TRX) {
            (bool paid,) = to.call{value: amount}("");
            require(paid, "TransferHelper: ETH_TRANSFER_FAILED");
        } else {
            // Unlike the V3 pools, it forgives USDT only its answer, and not a revert.
            (bool ran, bytes memory answer) = token.call(abi.encodeCall(Token.transfer, (to, amount)));
            require(token == usdt ? ran : agreed(ran, answer), "TransferHelper: TRANSFER_FAILED");
        }
    }
}
