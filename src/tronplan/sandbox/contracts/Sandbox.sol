// SPDX-License-Identifier: MIT
// The sandbox's contracts. After a change, run scripts/build_contracts.sh and commit compiled.json.
// The genesis runs no constructor: genesis.py sets these variables by name.
pragma solidity 0.8.26;

contract Token {
    string public symbol;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    mapping(address => bool) public isBlackListed;
    uint8 public immutable decimals;
    address public immutable owner;
    bool private immutable transferAnswer; // TRON's USDT answers false to a transfer that worked.

    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed owner, address indexed spender, uint256 amount);

    constructor(string memory symbol_, uint8 decimals_, uint256 supply, bool transferAnswer_) {
        (symbol, decimals, transferAnswer, owner) = (symbol_, decimals_, transferAnswer_, msg.sender);
        totalSupply = balanceOf[msg.sender] = supply;
    }

    function name() external view returns (string memory) {
        return symbol;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        move(msg.sender, to, amount);
        return transferAnswer;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        emit Approval(msg.sender, spender, amount);
        return true;
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        uint256 allowed = allowance[from][msg.sender];
        require(allowed >= amount);
        if (allowed != type(uint256).max) allowance[from][msg.sender] = allowed - amount;
        move(from, to, amount);
        return true;
    }

    // As with USDT, a blacklisted address still receives, but can never send.
    function addBlackList(address holder) external {
        require(msg.sender == owner);
        isBlackListed[holder] = true;
    }

    function move(address from, address to, uint256 amount) private {
        require(to != address(0) && !isBlackListed[from] && balanceOf[from] >= amount);
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
        emit Transfer(from, to, amount);
    }
}

contract WrappedTrx is Token("WTRX", 6, 0, true) {
    event Deposit(address indexed holder, uint256 amount);
    event Withdrawal(address indexed holder, uint256 amount);

    receive() external payable {
        deposit();
    }

    function deposit() public payable {
        totalSupply += msg.value;
        balanceOf[msg.sender] += msg.value;
        emit Deposit(msg.sender, msg.value);
    }

    function withdraw(uint256 amount) external {
        require(balanceOf[msg.sender] >= amount);
        totalSupply -= amount;
        balanceOf[msg.sender] -= amount;
        payable(msg.sender).transfer(amount);
        emit Withdrawal(msg.sender, amount);
    }
}

contract Pool {
    Token public immutable token0;
    Token public immutable token1;
    uint112 private held0;
    uint112 private held1;
    uint32 private updatedAt;
    uint256 public price0CumulativeLast;
    uint256 public price1CumulativeLast;
    uint256 private idle = 1;

    event Swap(address indexed sender, uint256 in0, uint256 in1, uint256 out0, uint256 out1, address indexed to);
    event Sync(uint112 held0, uint112 held1);

    constructor(Token low, Token high) {
        (token0, token1) = (low, high);
    }

    function getReserves() external view returns (uint112, uint112, uint32) {
        return (held0, held1, updatedAt);
    }

    function swap(uint256 out0, uint256 out1, address to, bytes calldata) external {
        require(idle == 1, "Pool: LOCKED");
        require(out0 > 0 || out1 > 0, "Pool: INSUFFICIENT_OUTPUT_AMOUNT");
        require(out0 < held0 && out1 < held1, "Pool: INSUFFICIENT_LIQUIDITY");
        idle = 0;
        if (out0 > 0) token0.transfer(to, out0);
        if (out1 > 0) token1.transfer(to, out1);
        (uint256 now0, uint256 now1) = (token0.balanceOf(address(this)), token1.balanceOf(address(this)));
        (uint256 in0, uint256 in1) = (now0 + out0 - held0, now1 + out1 - held1);
        require((now0 * 1000 - in0 * 3) * (now1 * 1000 - in1 * 3) >= uint256(held0) * held1 * 1e6, "Pool: K");
        settle(now0, now1);
        emit Swap(msg.sender, in0, in1, out0, out1, to);
        idle = 1;
    }

    function sync() external {
        settle(token0.balanceOf(address(this)), token1.balanceOf(address(this)));
    }

    // The first trade of a block also moves the price oracle, so a swap's energy depends on the clock.
    function settle(uint256 now0, uint256 now1) private {
        require(now0 <= type(uint112).max && now1 <= type(uint112).max, "Pool: OVERFLOW");
        uint256 seconds_ = block.timestamp - updatedAt;
        if (seconds_ > 0 && held0 > 0 && held1 > 0) {
            price0CumulativeLast += (uint256(held1) << 112) / held0 * seconds_;
            price1CumulativeLast += (uint256(held0) << 112) / held1 * seconds_;
        }
        (held0, held1, updatedAt) = (uint112(now0), uint112(now1), uint32(block.timestamp));
        emit Sync(held0, held1);
    }
}

contract Factory {
    mapping(address => mapping(address => Pool)) public getPair;

    function createPair(address a, address b) external returns (Pool pool) {
        require(a != b, "Factory: IDENTICAL_ADDRESSES");
        require(address(getPair[a][b]) == address(0), "Factory: PAIR_EXISTS");
        (a, b) = a < b ? (a, b) : (b, a);
        pool = new Pool{salt: keccak256(abi.encodePacked(a, b))}(Token(a), Token(b));
        getPair[a][b] = getPair[b][a] = pool;
    }
}

// Answers to the function names of SunSwap V2's router.
contract Router {
    Factory public immutable factory;
    WrappedTrx public immutable WETH;

    constructor(Factory factory_, WrappedTrx wrapped) {
        (factory, WETH) = (factory_, wrapped);
    }

    receive() external payable {}

    function getAmountsOut(uint256 amountIn, address[] calldata path) public view returns (uint256[] memory amounts) {
        require(path.length >= 2, "Router: INVALID_PATH");
        amounts = new uint256[](path.length);
        amounts[0] = amountIn;
        for (uint256 i = 1; i < path.length; i++) {
            Pool pool = factory.getPair(path[i - 1], path[i]);
            require(address(pool) != address(0), "Router: PAIR_NOT_FOUND");
            require(amounts[i - 1] > 0, "Router: INSUFFICIENT_INPUT_AMOUNT");
            (uint256 heldIn, uint256 heldOut,) = pool.getReserves();
            require(heldIn > 0 && heldOut > 0, "Router: INSUFFICIENT_LIQUIDITY");
            if (path[i - 1] > path[i]) (heldIn, heldOut) = (heldOut, heldIn);
            uint256 net = amounts[i - 1] * 997;
            amounts[i] = net * heldOut / (heldIn * 1000 + net);
        }
    }

    function swapExactETHForTokens(uint256 least, address[] calldata path, address to, uint256 deadline)
        external payable returns (uint256[] memory amounts)
    {
        require(path[0] == address(WETH), "Router: INVALID_PATH");
        amounts = quote(msg.value, least, path, deadline);
        WETH.deposit{value: msg.value}();
        WETH.transfer(address(factory.getPair(path[0], path[1])), msg.value);
        trade(amounts, path, to);
    }

    function swapExactTokensForTokens(uint256 amountIn, uint256 least, address[] calldata path, address to, uint256 deadline)
        public returns (uint256[] memory amounts)
    {
        amounts = quote(amountIn, least, path, deadline);
        try Token(path[0]).transferFrom(msg.sender, address(factory.getPair(path[0], path[1])), amountIn) {}
        catch {
            revert("Router: TRANSFER_FROM_FAILED");
        }
        trade(amounts, path, to);
    }

    function swapExactTokensForETH(uint256 amountIn, uint256 least, address[] calldata path, address to, uint256 deadline)
        external returns (uint256[] memory amounts)
    {
        require(path[path.length - 1] == address(WETH), "Router: INVALID_PATH");
        amounts = swapExactTokensForTokens(amountIn, least, path, address(this), deadline);
        WETH.withdraw(amounts[path.length - 1]);
        (bool paid,) = to.call{value: amounts[path.length - 1]}("");
        require(paid, "Router: ETH_TRANSFER_FAILED");
    }

    function quote(uint256 amountIn, uint256 least, address[] calldata path, uint256 deadline)
        internal view returns (uint256[] memory amounts)
    {
        require(block.timestamp <= deadline, "Router: EXPIRED");
        amounts = getAmountsOut(amountIn, path);
        require(amounts[path.length - 1] >= least, "Router: INSUFFICIENT_OUTPUT_AMOUNT");
    }

    function trade(uint256[] memory amounts, address[] calldata path, address to) internal {
        for (uint256 i = 1; i < path.length; i++) {
            address next = i + 1 < path.length ? address(factory.getPair(path[i], path[i + 1])) : to;
            (uint256 out0, uint256 out1) = path[i - 1] < path[i] ? (uint256(0), amounts[i]) : (amounts[i], uint256(0));
            factory.getPair(path[i - 1], path[i]).swap(out0, out1, next, "");
        }
    }
}

contract Vault {
    struct Payment {
        address payable to;
        uint256 sun;
    }

    Token public immutable token;
    mapping(address => uint256) public staked;

    error TooMuch(uint256 asked, uint256 staked);

    constructor(Token token_) {
        token = token_;
    }

    function stake(uint256 amount) external {
        token.transferFrom(msg.sender, address(this), amount);
        staked[msg.sender] += amount;
    }

    function unstake(uint256 amount) external {
        if (amount > staked[msg.sender]) revert TooMuch(amount, staked[msg.sender]);
        staked[msg.sender] -= amount;
        token.transfer(msg.sender, amount);
    }

    function spread(Payment[] calldata payments, string calldata note) external payable returns (bytes32) {
        for (uint256 i; i < payments.length; i++) payments[i].to.transfer(payments[i].sun);
        return keccak256(bytes(note));
    }

    function share(uint256 parts) external view returns (uint256) {
        return staked[msg.sender] / parts;
    }
}
