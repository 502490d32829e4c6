// SPDX-License-Identifier: MIT
// What trades along a V3 path: a token (20 bytes), a fee (3 bytes), the next token, and so on.
pragma solidity 0.8.26;

import {Token, WrappedTrx} from "Sandbox.sol";
import {FactoryV3, HIGHEST_PRICE, LOWEST_PRICE, PoolV3, SwapCaller, pullToken, revertWith, sendToken} from "PoolV3.sol";

function tokenAt(bytes memory path, uint256 hop) pure returns (address token) {
    require(path.length >= hop * 23 + 20);
    assembly ("memory-safe") {
        token := shr(96, mload(add(add(path, 32), mul(hop, 23))))
    }
}

function hopCount(bytes memory path) pure returns (uint256) {
    require(path.length >= 43);
    return (path.length - 20) / 23;
}

abstract contract PathReader is SwapCaller {
    FactoryV3 public immutable factory;

    constructor(FactoryV3 factory_) {
        factory = factory_;
    }

    function poolAt(bytes memory path, uint256 hop) internal view returns (PoolV3) {
        uint24 fee;
        assembly ("memory-safe") {
            fee := shr(232, mload(add(add(path, 52), mul(hop, 23))))
        }
        return factory.getPool(tokenAt(path, hop), tokenAt(path, hop + 1), fee);
    }

    // An exact output is negative, and its path is reversed. A missing pool reverts with no data.
    function swapAt(bytes memory path, uint256 hop, int256 amount, address to, uint160 limit, bytes memory data)
        internal returns (uint256 paid, uint256 given)
    {
        bool down = (tokenAt(path, hop) < tokenAt(path, hop + 1)) == (amount >= 0);
        if (limit == 0) limit = down ? LOWEST_PRICE + 1 : HIGHEST_PRICE - 1;
        (int256 amount0, int256 amount1) = poolAt(path, hop).swap(to, down, amount, limit, data);
        return down ? (uint256(amount0), uint256(-amount1)) : (uint256(amount1), uint256(-amount0));
    }
}

// It makes each swap and reverts it, so it is no view. Of an input that a pool cannot take whole, it says nothing.
contract QuoterV3 is PathReader {
    constructor(FactoryV3 factory_) PathReader(factory_) {}

    function quoteExactInput(bytes memory path, uint256 amount) public returns (uint256) {
        for (uint256 hop; hop < hopCount(path); hop++) (, amount) = quoteHop(path, hop, int256(amount));
        return amount;
    }

    function quoteExactOutput(bytes memory path, uint256 amount) public returns (uint256) {
        for (uint256 hop; hop < hopCount(path); hop++) {
            (uint256 paid, uint256 given) = quoteHop(path, hop, -int256(amount));
            require(given == amount, "Unexpected error");
            amount = paid;
        }
        return amount;
    }

    function quoteHop(bytes memory path, uint256 hop, int256 amount) private returns (uint256, uint256) {
        require(address(poolAt(path, hop)) != address(0));
        (, bytes memory reason) = address(this).call(abi.encodeCall(this.trySwap, (path, hop, amount)));
        require(reason.length > 0, "Unexpected error");
        if (reason.length != 64) revertWith(reason);
        return abi.decode(reason, (uint256, uint256));
    }

    function trySwap(bytes memory path, uint256 hop, int256 amount) external {
        swapAt(path, hop, amount, address(this), 0, "");
    }

    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata) external pure {
        require(amount0 > 0 || amount1 > 0);
        revertWith(amount0 > 0 ? abi.encode(amount0, -amount1) : abi.encode(amount1, -amount0));
    }
}

// The amounts that it returns are the pools' figures, whatever has arrived.
abstract contract PathTrader is PathReader {
    uint256 private lastInput = 1; // How the innermost swap of an exact output reports what it was paid.

    function pay(address token, address payer, address to, uint256 amount) internal virtual;
    function checkInput(uint256 due, uint256 most) internal pure virtual {}

    function sell(bytes memory path, uint256 amount, address payer, address to, uint160 limit) internal returns (uint256) {
        for (uint256 hop; hop < hopCount(path); hop++) {
            address next = hop + 1 < hopCount(path) ? address(this) : to;
            (, amount) = swapAt(path, hop, int256(amount), next, limit, abi.encode(path, hop, payer, true, 0));
            payer = address(this);
        }
        return amount;
    }

    function buy(bytes memory path, uint256 amount, uint256 most, address payer, address to, uint160 limit)
        internal returns (uint256 paid, uint256 given)
    {
        (, given) = swapAt(path, 0, -int256(amount), to, limit, abi.encode(path, 0, payer, false, most));
        (paid, lastInput) = (lastInput, 1);
    }

    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata data) external {
        (bytes memory path, uint256 hop, address payer, bool exactIn, uint256 most) =
            abi.decode(data, (bytes, uint256, address, bool, uint256));
        require((amount0 > 0 || amount1 > 0) && msg.sender == address(poolAt(path, hop)));
        uint256 due = uint256(amount0 > 0 ? amount0 : amount1);
        if (exactIn) {
            pay(tokenAt(path, hop), payer, msg.sender, due);
        } else if (hop + 1 < hopCount(path)) {
            swapAt(path, hop + 1, -int256(due), msg.sender, 0, abi.encode(path, hop + 1, payer, false, most));
        } else {
            checkInput(due, most);
            lastInput = due;
            pay(tokenAt(path, hop + 1), payer, msg.sender, due);
        }
    }
}

// SunSwap V3's SwapRouter. TRX that a swap does not use stays here, for whoever calls `refundETH`.
contract RouterV3 is PathTrader {
    struct Single {
        address tokenIn;
        address tokenOut;
        uint24 fee;
        address recipient;
        uint256 deadline;
        uint256 amount;
        uint256 amountLimit;
        uint160 sqrtPriceLimitX96;
    }

    struct Routed {
        bytes path;
        address recipient;
        uint256 deadline;
        uint256 amount;
        uint256 amountLimit;
    }

    WrappedTrx public immutable WETH9;
    address private immutable usdt;

    constructor(FactoryV3 factory_, WrappedTrx wrapped) PathReader(factory_) {
        (WETH9, usdt) = (wrapped, factory_.usdt());
    }

    receive() external payable {
        require(msg.sender == address(WETH9), "Not WETH9");
    }

    function exactInputSingle(Single calldata swap) external payable returns (uint256 amountOut) {
        return exactIn(routed(swap, swap.tokenIn, swap.tokenOut), swap.sqrtPriceLimitX96);
    }

    function exactInput(Routed calldata swap) external payable returns (uint256 amountOut) {
        return exactIn(swap, 0);
    }

    function exactOutputSingle(Single calldata swap) external payable returns (uint256 amountIn) {
        return exactOut(routed(swap, swap.tokenOut, swap.tokenIn), swap.sqrtPriceLimitX96);
    }

    function exactOutput(Routed calldata swap) external payable returns (uint256 amountIn) {
        return exactOut(swap, 0);
    }

    function multicall(bytes[] calldata calls) external payable returns (bytes[] memory results) {
        results = new bytes[](calls.length);
        for (uint256 i; i < calls.length; i++) {
            bool ran;
            (ran, results[i]) = address(this).delegatecall(calls[i]);
            if (!ran) revertWith(results[i]);
        }
    }

    function unwrapWETH9(uint256 least, address recipient) external payable {
        uint256 held = WETH9.balanceOf(address(this));
        require(held >= least, "Insufficient WETH9");
        if (held > 0) WETH9.withdraw(held);
        sendTrx(recipient, held);
    }

    function sweepToken(address token, uint256 least, address recipient) external payable {
        uint256 held = Token(token).balanceOf(address(this));
        require(held >= least, "Insufficient token");
        if (held > 0) require(sendToken(token, recipient, held, usdt), "ST");
    }

    function refundETH() external payable {
        sendTrx(msg.sender, address(this).balance);
    }

    function routed(Single calldata swap, address first, address last) private pure returns (Routed memory) {
        return Routed(abi.encodePacked(first, swap.fee, last), swap.recipient, swap.deadline, swap.amount, swap.amountLimit);
    }

    function exactIn(Routed memory swap, uint160 limit) private returns (uint256 given) {
        given = sell(swap.path, swap.amount, msg.sender, begin(swap), limit);
        require(given >= swap.amountLimit, "Too little received");
    }

    function exactOut(Routed memory swap, uint160 limit) private returns (uint256) {
        (uint256 paid, uint256 given) = buy(swap.path, swap.amount, swap.amountLimit, msg.sender, begin(swap), limit);
        require(given == swap.amount || limit != 0);
        require(paid <= swap.amountLimit, "Too much requested");
        return paid;
    }

    function begin(Routed memory swap) private view returns (address recipient) {
        require(block.timestamp <= swap.deadline, "Transaction too old");
        return swap.recipient == address(0) ? address(this) : swap.recipient;
    }

    // With too little TRX at hand, it asks the payer for WTRX.
    function pay(address token, address payer, address to, uint256 amount) internal override {
        if (token == address(WETH9) && address(this).balance >= amount) {
            WETH9.deposit{value: amount}();
            payer = address(this);
        }
        if (payer == address(this)) require(sendToken(token, to, amount, usdt), "ST");
        else require(pullToken(token, payer, to, amount), "STF");
    }

    function sendTrx(address to, uint256 sun) private {
        if (sun == 0) return;
        (bool paid,) = to.call{value: sun}("");
        require(paid, "STE");
    }
}
