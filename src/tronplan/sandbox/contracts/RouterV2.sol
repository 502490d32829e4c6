// SPDX-License-Identifier: MIT
pragma solidity 0.8.26;

import {Factory, Pool, Router, Token, WrappedTrx} from "Sandbox.sol";

// What each pool on the path must be paid, so that the last one pays `amountOut`.
function amountsIn(Factory factory, uint256 amountOut, address[] memory path) view returns (uint256[] memory amounts) {
    require(path.length >= 2, "Router: INVALID_PATH");
    amounts = new uint256[](path.length);
    amounts[path.length - 1] = amountOut;
    for (uint256 i = path.length - 1; i > 0; i--) {
        Pool pool = factory.getPair(path[i - 1], path[i]);
        require(address(pool) != address(0), "Router: PAIR_NOT_FOUND");
        require(amounts[i] > 0, "Router: INSUFFICIENT_OUTPUT_AMOUNT");
        (uint256 heldIn, uint256 heldOut,) = pool.getReserves();
        if (path[i - 1] > path[i]) (heldIn, heldOut) = (heldOut, heldIn);
        require(heldOut > amounts[i], "Router: INSUFFICIENT_LIQUIDITY");
        amounts[i - 1] = heldIn * amounts[i] * 1000 / ((heldOut - amounts[i]) * 997) + 1;
    }
}

// The current V2 router: the former one, and swaps for an exact output.
contract RouterV2 is Router {
    constructor(Factory factory_, WrappedTrx wrapped) Router(factory_, wrapped) {}

    function getAmountsIn(uint256 amountOut, address[] calldata path) external view returns (uint256[] memory) {
        return amountsIn(factory, amountOut, path);
    }

    function swapETHForExactTokens(uint256 amountOut, address[] calldata path, address to, uint256 deadline)
        external payable returns (uint256[] memory amounts)
    {
        require(path[0] == address(WETH), "Router: INVALID_PATH");
        amounts = price(amountOut, msg.value, path, deadline);
        WETH.deposit{value: amounts[0]}();
        WETH.transfer(address(factory.getPair(path[0], path[1])), amounts[0]);
        trade(amounts, path, to);
        if (msg.value > amounts[0]) sendTrx(msg.sender, msg.value - amounts[0]);
    }

    function swapTokensForExactTokens(uint256 amountOut, uint256 most, address[] calldata path, address to, uint256 deadline)
        public returns (uint256[] memory amounts)
    {
        amounts = price(amountOut, most, path, deadline);
        try Token(path[0]).transferFrom(msg.sender, address(factory.getPair(path[0], path[1])), amounts[0]) {}
        catch {
            revert("Router: TRANSFER_FROM_FAILED");
        }
        trade(amounts, path, to);
    }

    function swapTokensForExactETH(uint256 amountOut, uint256 most, address[] calldata path, address to, uint256 deadline)
        external returns (uint256[] memory amounts)
    {
        require(path[path.length - 1] == address(WETH), "Router: INVALID_PATH");
        amounts = swapTokensForExactTokens(amountOut, most, path, address(this), deadline);
        WETH.withdraw(amountOut);
        sendTrx(to, amountOut);
    }

    function price(uint256 amountOut, uint256 most, address[] calldata path, uint256 deadline)
        private view returns (uint256[] memory amounts)
    {
        require(block.timestamp <= deadline, "Router: EXPIRED");
        amounts = amountsIn(factory, amountOut, path);
        require(amounts[0] <= most, "Router: EXCESSIVE_INPUT_AMOUNT");
    }

    function sendTrx(address to, uint256 sun) private {
        (bool paid,) = to.call{value: sun}("");
        require(paid, "Router: ETH_TRANSFER_FAILED");
    }
}
