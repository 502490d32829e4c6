// SPDX-License-Identifier: MIT
// Lets staked TRX against a deposit, behind the interface of JustLend's energy rental.
// Stock Solidity cannot delegate, so energy_market.py does that by the events, and tells it about the receiver.
pragma solidity 0.8.26;

contract EnergyMarket {
    struct Position {
        uint256 amount;
        uint256 deposit;
        uint256 index;
    }

    uint256 constant ONE = 1e18;
    uint256 constant ENERGY = 1;

    address public implementation;
    address owner;
    uint256 public minFee;
    uint256 public feeRatio;
    uint256 public usageChargeRatio;
    uint256 public liquidateThreshold;
    uint256 paused;
    uint256 rate;
    uint256 stock;
    uint256 lastIndex;
    uint256 indexedAt;
    mapping(address payer => mapping(address receiver => Position)) positions;

    // Of the call's receiver, and only while the call runs.
    uint256 receiverKind; // 1 has no account, 2 is a contract, 3 is a plain account.
    uint256 receiverStake;
    uint256 receiverSpent;
    uint256 receiverRestore;

    event RentResource(
        address indexed payer, address indexed receiver,
        uint256 added, uint256 kind, uint256 addedDeposit, uint256 amount, uint256 deposit, uint256 index
    );
    event ReturnResource(
        address indexed payer, address indexed receiver,
        uint256 returned, uint256 kind, uint256 usage, uint256 refund, uint256 amount, uint256 deposit, uint256 index
    );
    event Liquidate(
        address indexed liquidator, address indexed payer, address indexed receiver,
        uint256 amount, uint256 kind, uint256 usage, uint256 reward, uint256 refund
    );

    function configure(address implementation_, uint256 rate_, bool paused_) external {
        require(msg.sender == owner, "not the owner");
        accrue();
        (implementation, rate, paused) = (implementation_, rate_, paused_ ? 1 : 0);
    }

    function rentPaused(uint256 kind) external view returns (bool) {
        return paused != 0 || kind != ENERGY;
    }

    function maxRentableOfType(uint256) external view returns (uint256) {
        return stock;
    }

    function _rentalRate(uint256, uint256) external view returns (uint256) {
        return rate;
    }

    function _stableRate(uint256) external view returns (uint256) {
        return rate;
    }

    function rentals(address payer, address receiver, uint256) external view returns (Position memory) {
        return positions[payer][receiver];
    }

    function getRentInfo(address payer, address receiver, uint256) external view returns (uint256, uint256, bool) {
        Position memory held = positions[payer][receiver];
        uint256 left = depositLeft(held);
        return (left, indexNow(), held.amount != 0 && left <= leastDeposit(held.amount));
    }

    function rentResource(address receiver, uint256 amount, uint256 kind) external payable {
        uint256 start = gasleft();
        require(paused == 0 && kind == ENERGY, "rent is paused");
        require(amount != 0 || msg.value != 0, "resource rent: amount and msg.value cannot both be zero");
        require(amount == 0 || amount >= 1e6, "resource rent: resource amount must be no less than 1TRX");
        require(amount <= stock, "resource rent: exceed resource rent limit");
        requireReceiverKnown();
        require(receiverKind != 2, "resource rent: receiver cannot be contract");
        require(receiverKind == 3, "resource rent: delegate resource error");
        bool isFirst = positions[msg.sender][receiver].index == 0;
        Position storage held = charged(msg.sender, receiver);
        held.amount += amount;
        held.deposit += msg.value;
        require(held.amount != 0, "resource rent: rent amount is zero");
        require(held.deposit > leastDeposit(held.amount), "resource rent: Not enough security deposit");
        stock -= amount;
        emit RentResource(msg.sender, receiver, amount, kind, msg.value, held.amount, held.deposit, held.index);
        useUpTo(start, isFirst ? 84_000 : 69_000);
    }

    function returnResource(address receiver, uint256 amount, uint256 kind) external returns (uint256 refund) {
        uint256 start = gasleft();
        Position storage held = charged(msg.sender, receiver);
        require(amount != 0, "resource return: return amount zero error");
        require(kind == ENERGY && amount <= held.amount, "resource return: no enough rental resource");
        uint256 usage = usageCharge(amount, 3);
        if (usage + reserve(held.amount - amount) >= held.deposit) {
            amount = held.amount;
            usage = min(held.deposit, usageCharge(amount, 3));
        }
        held.amount -= amount;
        held.deposit -= usage;
        if (held.amount == 0) (refund, held.deposit) = (held.deposit, 0);
        stock += amount;
        emit ReturnResource(msg.sender, receiver, amount, kind, usage, refund, held.amount, held.deposit, held.index);
        payable(msg.sender).transfer(refund);
        useUpTo(start, 73_800);
    }

    function liquidate(address payer, address receiver, uint256 kind) external {
        require(msg.sender != payer && msg.sender != receiver, "liquidate: not allowed to liquidate own orders");
        Position storage held = charged(payer, receiver);
        uint256 amount = held.amount;
        require(amount != 0, "liquidate: no resource to liquidate");
        require(held.deposit <= leastDeposit(amount), "liquidate: liquidate condition not met");
        uint256 reward = min(held.deposit, reserve(amount));
        uint256 usage = min(held.deposit - reward, usageCharge(amount, 0));
        uint256 refund = held.deposit - reward - usage;
        (held.amount, held.deposit) = (0, 0);
        stock += amount;
        emit Liquidate(msg.sender, payer, receiver, amount, kind, usage, reward, refund);
        payable(msg.sender).transfer(reward);
        payable(payer).transfer(refund);
    }

    function charged(address payer, address receiver) private returns (Position storage held) {
        held = positions[payer][receiver];
        held.deposit = depositLeft(held);
        held.index = accrue();
    }

    function accrue() private returns (uint256) {
        (lastIndex, indexedAt) = (indexNow(), block.timestamp);
        return lastIndex;
    }

    function indexNow() private view returns (uint256) {
        return lastIndex + rate * (block.timestamp - min(block.timestamp, indexedAt));
    }

    function depositLeft(Position memory held) private view returns (uint256) {
        return held.deposit - min(held.deposit, (held.amount * (indexNow() - held.index) + ONE / 2) / ONE);
    }

    function reserve(uint256 amount) private view returns (uint256) {
        uint256 share = amount * feeRatio / ONE;
        return share > minFee ? share : minFee;
    }

    function leastDeposit(uint256 amount) private view returns (uint256) {
        return amount * rate * (1 days + liquidateThreshold) / ONE + reserve(amount);
    }

    function usageCharge(uint256 amount, uint256 extraSeconds) private view returns (uint256) {
        requireReceiverKnown();
        uint256 clean = receiverSpent < receiverStake ? amount * (receiverStake - receiverSpent) / receiverStake : 0;
        return ((amount - clean) * receiverRestore * usageChargeRatio / ONE + amount * extraSeconds) * rate / ONE;
    }

    /// Anywhere else it asks a precompile, as the real market does. So a simulation leaves the call to the node.
    function requireReceiverKnown() private view {
        if (receiverKind != 0) return;
        (bool answered,) = address(0x1000011).staticcall("");
        revert(answered ? "only an account can call this" : "no precompile");
    }

    /// So that a call takes about the energy that it takes on mainnet.
    function useUpTo(uint256 start, uint256 energy) private {
        while (start - gasleft() + 5_500 < energy) indexedAt = block.timestamp;
        while (start - gasleft() < energy) {}
    }

    function min(uint256 a, uint256 b) private pure returns (uint256) {
        return a < b ? a : b;
    }
}
