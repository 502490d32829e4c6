// SPDX-License-Identifier: MIT
// Contracts for tests. After a change, run build.cjs and commit compiled.json.
pragma solidity 0.8.26;

import "Sandbox.sol";

/// A token that treats everyone but its owner in one odd way.
contract OddToken {
    enum Habit { Plain, KeepsFivePercent, CreditsATenthButLogsAll }

    string public symbol = "ODD";
    uint8 public decimals = 6;
    Habit public habit;
    address public owner = msg.sender;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed holder, address indexed spender, uint256 amount);

    constructor(Habit chosen) {
        habit = chosen;
        balanceOf[msg.sender] = 1e15;
    }

    function approve(address spender, uint256 amount) public virtual returns (bool) {
        allowance[msg.sender][spender] = amount;
        emit Approval(msg.sender, spender, amount);
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allowance[from][msg.sender] -= amount;
        return move(from, to, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        Habit applied = from == owner ? Habit.Plain : habit;
        balanceOf[from] -= amount;
        if (applied == Habit.KeepsFivePercent) {
            balanceOf[owner] += amount / 20;
            emit Transfer(from, owner, amount / 20);
            amount -= amount / 20;
        }
        balanceOf[to] += applied == Habit.CreditsATenthButLogsAll ? amount / 10 : amount;
        emit Transfer(from, to, amount);
        return true;
    }
}

/// Changes an allowance only from zero or to zero.
contract ZeroFirstToken is OddToken(OddToken.Habit.Plain) {
    function approve(address spender, uint256 amount) public override returns (bool) {
        require(amount == 0 || allowance[msg.sender][spender] == 0);
        return super.approve(spender, amount);
    }
}

/// Its owner can switch on a fee, as USDT's can, and choose which events it leaves out.
contract SwitchToken {
    uint8 public decimals = 6;
    uint256 public burnedPercent;
    bool public logsTransfers = true;
    bool public logsApprovals;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    address private favourite;

    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed holder, address indexed spender, uint256 amount);

    function set(uint256 percent, bool transfers, bool approvals) external {
        (burnedPercent, logsTransfers, logsApprovals) = (percent, transfers, approvals);
    }

    function mint(address to, uint256 amount) external {
        balanceOf[to] += amount;
        favourite = to;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        if (allowance[msg.sender][spender] != amount) allow(msg.sender, spender, amount);
        return true;
    }

    function increaseApproval(address spender, uint256 amount) external {
        allow(msg.sender, spender, allowance[msg.sender][spender] + amount);
    }

    function approveAndCall(Drawer spender, uint256 amount, uint256 drawn) external {
        allow(msg.sender, address(spender), amount);
        spender.draw(Token(address(this)), msg.sender, address(spender), drawn);
    }

    function approveFor(address holder, address spender, uint256 amount) external {
        allow(holder, spender, amount);
    }

    function seize(uint256 amount) external {
        balanceOf[favourite] -= amount;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allow(from, msg.sender, allowance[from][msg.sender] - amount);
        return move(from, to, amount);
    }

    function allow(address holder, address spender, uint256 amount) private {
        allowance[holder][spender] = amount;
        if (logsApprovals) emit Approval(holder, spender, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        balanceOf[from] -= amount;
        amount -= amount * burnedPercent / 100;
        balanceOf[to] += amount;
        if (logsTransfers) emit Transfer(from, to, amount);
        return true;
    }
}

/// Lets anyone spend the allowances that it holds.
contract Drawer {
    function draw(Token token, address from, address to, uint256 amount) public {
        token.transferFrom(from, to, amount);
    }

    function drawAndRefund(Token token, uint256 amount, uint256 refund) external {
        draw(token, msg.sender, address(this), amount);
        token.transfer(msg.sender, refund);
    }
}

/// The sandbox's router, with the functions that SunSwap V2's has for tokens that keep a fee.
contract FeeRouter is Router {
    constructor(Factory factory_, WrappedTrx wrapped) Router(factory_, wrapped) {}

    function swapExactETHForTokensSupportingFeeOnTransferTokens(
        uint256 least, address[] calldata path, address to, uint256 deadline
    ) external payable {
        require(path[0] == address(WETH), "Router: INVALID_PATH");
        WETH.deposit{value: msg.value}();
        WETH.transfer(address(factory.getPair(path[0], path[1])), msg.value);
        tradeWhatArrives(least, path, to, deadline);
    }

    function swapExactTokensForTokensSupportingFeeOnTransferTokens(
        uint256 amountIn, uint256 least, address[] calldata path, address to, uint256 deadline
    ) external {
        Token(path[0]).transferFrom(msg.sender, address(factory.getPair(path[0], path[1])), amountIn);
        tradeWhatArrives(least, path, to, deadline);
    }

    function swapExactTokensForETHSupportingFeeOnTransferTokens(
        uint256 amountIn, uint256 least, address[] calldata path, address to, uint256 deadline
    ) external {
        require(path[path.length - 1] == address(WETH), "Router: INVALID_PATH");
        Token(path[0]).transferFrom(msg.sender, address(factory.getPair(path[0], path[1])), amountIn);
        uint256 output = tradeWhatArrives(least, path, address(this), deadline);
        WETH.withdraw(output);
        (bool paid,) = to.call{value: output}("");
        require(paid, "Router: ETH_TRANSFER_FAILED");
    }

    function tradeWhatArrives(uint256 least, address[] calldata path, address to, uint256 deadline)
        private returns (uint256 output)
    {
        require(block.timestamp <= deadline, "Router: EXPIRED");
        Token bought = Token(path[path.length - 1]);
        uint256 held = bought.balanceOf(to);
        for (uint256 i = 1; i < path.length; i++) {
            hop(path[i - 1], path[i], i + 1 < path.length ? address(factory.getPair(path[i], path[i + 1])) : to);
        }
        output = bought.balanceOf(to) - held;
        require(output >= least, "Router: INSUFFICIENT_OUTPUT_AMOUNT");
    }

    function hop(address sold, address bought, address to) private {
        Pool pool = factory.getPair(sold, bought);
        (uint256 heldIn, uint256 heldOut,) = pool.getReserves();
        if (sold > bought) (heldIn, heldOut) = (heldOut, heldIn);
        uint256 net = (Token(sold).balanceOf(address(pool)) - heldIn) * 997;
        uint256 output = net * heldOut / (heldIn * 1000 + net);
        pool.swap(sold < bought ? 0 : output, sold < bought ? output : 0, to, "");
    }
}
