// SPDX-License-Identifier: MIT
// Pools that trade as SunSwap V3's do. A price here is the square root of token1 per token0, times 2**96.
pragma solidity 0.8.26;

import {Token} from "Sandbox.sol";

uint160 constant LOWEST_PRICE = 4295128739;
uint160 constant HIGHEST_PRICE = 1461446703485210103287273052203988822378723970342;
uint256 constant MILLION = 1e6;

interface SwapCaller {
    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata data) external;
}

// SunSwap V3's contracts ignore what USDT's `transfer` does, even a revert. So a swap can succeed and pay nothing.
function sendToken(address token, address to, uint256 amount, address usdt) returns (bool) {
    (bool ran, bytes memory answer) = token.call(abi.encodeCall(Token.transfer, (to, amount)));
    return token == usdt || agreed(ran, answer);
}

function pullToken(address token, address from, address to, uint256 amount) returns (bool) {
    (bool ran, bytes memory answer) = token.call(abi.encodeCall(Token.transferFrom, (from, to, amount)));
    return agreed(ran, answer);
}

function agreed(bool ran, bytes memory answer) pure returns (bool) {
    return ran && (answer.length == 0 || abi.decode(answer, (bool)));
}

function revertWith(bytes memory reason) pure {
    assembly ("memory-safe") {
        revert(add(reason, 32), mload(reason))
    }
}

function divideUp(uint256 a, uint256 b) pure returns (uint256) {
    return (a + b - 1) / b;
}

contract PoolV3 {
    address public immutable token0;
    address public immutable token1;
    uint24 public immutable fee;
    address private immutable usdt;

    uint160 private price;
    uint32 private range; // The one that holds the price.
    bool private idle;
    // Range i runs from edges[i] to edges[i + 1]. The first and the last are empty, and reach the limits of price.
    mapping(uint256 => uint160) private edges;
    mapping(uint256 => uint128) private depths;
    // These two are only written, as a real pool's records of its fees are, so that crossing an edge costs energy.
    uint256 private volume = 1;
    mapping(uint256 => uint256) private volumeAtCrossing;

    event Swap(
        address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick
    );

    constructor(address low, address high, uint24 fee_, address usdt_) {
        (token0, token1, fee, usdt) = (low, high, fee_, usdt_);
    }

    // In place of positions: sets the ranges once, with one more edge than depths. Then send the pool both tokens.
    function open(uint160 price_, uint160[] calldata edges_, uint128[] calldata depths_) external {
        require(price == 0 && edges_.length == depths_.length + 1, "AI");
        (price, idle, edges[0], edges[edges_.length + 1]) = (price_, true, LOWEST_PRICE, HIGHEST_PRICE);
        for (uint32 i; i < edges_.length; i++) {
            edges[i + 1] = edges_[i];
            if (i < depths_.length) depths[i + 1] = depths_[i];
            if (edges_[i] <= price_) range = i + 1;
        }
    }

    function liquidity() external view returns (uint128) {
        return depths[range];
    }

    function slot0() external view returns (uint160 sqrtPriceX96, int24 tick, uint16, uint16, uint16, uint8, bool unlocked) {
        return (price, price == 0 ? int24(0) : tickAt(price), 0, 1, 1, 0, idle);
    }

    // `amount` is an exact input, or if negative an exact output. Where liquidity runs out, only a part is traded.
    function swap(address recipient, bool zeroForOne, int256 amount, uint160 limit, bytes calldata data)
        external returns (int256 amount0, int256 amount1)
    {
        require(amount != 0, "AS");
        require(idle, "LOK");
        require(zeroForOne ? LOWEST_PRICE < limit && limit < price : price < limit && limit < HIGHEST_PRICE, "SPL");
        idle = false;
        (uint256 paid, uint256 given) = walk(zeroForOne, amount > 0, uint256(amount > 0 ? amount : -amount), limit);
        (amount0, amount1) = zeroForOne ? (int256(paid), -int256(given)) : (-int256(given), int256(paid));

        if (given > 0) require(sendToken(zeroForOne ? token1 : token0, recipient, given, usdt), "TF");
        Token tokenIn = Token(zeroForOne ? token0 : token1);
        uint256 due = tokenIn.balanceOf(address(this)) + paid;
        SwapCaller(msg.sender).uniswapV3SwapCallback(amount0, amount1, data);
        require(tokenIn.balanceOf(address(this)) >= due, "IIA");
        emit Swap(msg.sender, recipient, amount0, amount1, price, depths[range], tickAt(price));
        idle = true;
    }

    function walk(bool down, bool exactIn, uint256 amount, uint256 limit) private returns (uint256 paid, uint256 given) {
        (uint256 at, uint256 index) = (price, range);
        while ((exactIn ? paid : given) < amount && at != limit) {
            uint256 edgeIndex = down ? index : index + 1;
            uint256 edge = edges[edgeIndex];
            uint256 stop = down == (edge < limit) ? limit : edge;
            (uint256 reached, uint256 stepIn, uint256 stepOut) = exactIn
                ? spend(depths[index], at, stop, down, amount - paid)
                : buy(depths[index], at, stop, down, amount - given);
            (at, paid, given) = (reached, paid + stepIn, given + stepOut);
            if (at == edge) {
                volumeAtCrossing[edgeIndex] = volume + paid;
                index = down ? index - 1 : index + 1;
            }
        }
        (price, range, volume) = (uint160(at), uint32(index), volume + paid);
    }

    // One range, for at most `left` of input. Every rounding here and below favours the pool.
    function spend(uint256 depth, uint256 at, uint256 stop, bool down, uint256 left)
        private view returns (uint256 reached, uint256 paid, uint256 given)
    {
        (reached, paid) = (stop, cost(depth, at, stop, down));
        if (paid > left) {
            uint256 net = left * (MILLION - fee) / MILLION;
            reached = down ? divideUp(depth << 96, (depth << 96) / at + net) : at + (net << 96) / depth;
            (reached, paid) = (between(reached, at, stop), left);
        }
        given = proceeds(depth, at, reached, down);
    }

    // One range, for at most `left` of output.
    function buy(uint256 depth, uint256 at, uint256 stop, bool down, uint256 left)
        private view returns (uint256 reached, uint256 paid, uint256 given)
    {
        (reached, given) = (stop, proceeds(depth, at, stop, down));
        if (given > left) {
            reached = down ? at - divideUp(left << 96, depth) : divideUp(depth << 96, (depth << 96) / at - left);
            (reached, given) = (between(reached, at, stop), left);
        }
        paid = cost(depth, at, reached, down);
    }

    // At a price, a range trades like a V2 pool that holds depth / price of token0 and depth * price of token1.
    function cost(uint256 depth, uint256 from, uint256 to, bool down) private view returns (uint256) {
        if (from == to) return 0;
        uint256 net = down ? divideUp(depth << 96, to) - (depth << 96) / from : divideUp(depth * (to - from), 1 << 96);
        return divideUp(net * MILLION, MILLION - fee);
    }

    function proceeds(uint256 depth, uint256 from, uint256 to, bool down) private pure returns (uint256) {
        if (down) return depth * (from - to) >> 96;
        (uint256 before, uint256 left) = ((depth << 96) / from, divideUp(depth << 96, to));
        return before > left ? before - left : 0;
    }

    function between(uint256 value, uint256 a, uint256 b) private pure returns (uint256) {
        (a, b) = a < b ? (a, b) : (b, a);
        return value < a ? a : value > b ? b : value;
    }

    // The logarithm to the base 1.0001 of the squared price, from 20 binary places of the price's own to the base 2.
    function tickAt(uint256 at) private pure returns (int24) {
        unchecked {
            uint256 bits;
            for (uint256 step = 128; step > 0; step >>= 1) if (at >> bits + step > 0) bits += step;
            (int256 log, uint256 rest) = (int256(bits) - 96, (at << 64) >> bits);
            for (uint256 i; i < 20; i++) {
                rest = rest * rest >> 64;
                log = log * 2 + int256(rest >> 65);
                rest >>= rest >> 65;
            }
            return int24(log * 13_863_636_747 / 1e6 >> 20);
        }
    }
}

contract FactoryV3 {
    address public immutable usdt;
    mapping(address => mapping(address => mapping(uint24 => PoolV3))) public getPool;

    constructor(address usdt_) {
        usdt = usdt_;
    }

    function feeAmountTickSpacing(uint24 fee) public pure returns (int24) {
        return fee == 100 ? int24(1) : fee == 500 || fee == 3000 || fee == 10_000 ? int24(fee / 50) : int24(0);
    }

    function createPool(address a, address b, uint24 fee) external returns (PoolV3 pool) {
        require(a != b && feeAmountTickSpacing(fee) != 0 && address(getPool[a][b][fee]) == address(0));
        (a, b) = a < b ? (a, b) : (b, a);
        pool = new PoolV3{salt: keccak256(abi.encode(a, b, fee))}(a, b, fee, usdt);
        getPool[a][b][fee] = getPool[b][a][fee] = pool;
    }
}
