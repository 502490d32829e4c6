// SPDX-License-Identifier: MIT
// Allowances that expire, set by a call or by a signature. It spends what a holder has approved to it at the token.
pragma solidity 0.8.26;

import {pullToken} from "PoolV3.sol";

contract Permit2 {
    struct Allowance {
        uint160 amount;
        uint48 expiration;
        uint48 nonce;
    }

    struct PermitDetails {
        address token;
        uint160 amount;
        uint48 expiration;
        uint48 nonce;
    }

    struct PermitSingle {
        PermitDetails details;
        address spender;
        uint256 sigDeadline;
    }

    struct TokenAndSpender {
        address token;
        address spender;
    }

    string private constant DETAILS = "PermitDetails(address token,uint160 amount,uint48 expiration,uint48 nonce)";
    string private constant SINGLE = "PermitSingle(PermitDetails details,address spender,uint256 sigDeadline)";
    string private constant DOMAIN = "EIP712Domain(string name,uint256 chainId,address verifyingContract)";

    mapping(address owner => mapping(address token => mapping(address spender => Allowance))) public allowance;

    event Approval(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration);
    event Permit(
        address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration, uint48 nonce
    );
    event Lockdown(address indexed owner, address token, address spender);

    error AllowanceExpired(uint256 deadline);
    error InsufficientAllowance(uint256 amount);
    error InvalidNonce();
    error InvalidSignature();
    error InvalidSignatureLength();
    error InvalidSigner();
    error SignatureExpired(uint256 signatureDeadline);

    function DOMAIN_SEPARATOR() public view returns (bytes32) {
        return keccak256(abi.encode(keccak256(bytes(DOMAIN)), keccak256("Permit2"), block.chainid, address(this)));
    }

    function approve(address token, address spender, uint160 amount, uint48 expiration) external {
        grant(allowance[msg.sender][token][spender], amount, expiration);
        emit Approval(msg.sender, token, spender, amount, expiration);
    }

    function permit(address owner, PermitSingle calldata single, bytes calldata signature) external {
        if (block.timestamp > single.sigDeadline) revert SignatureExpired(single.sigDeadline);
        if (signerOf(single, signature) != owner) revert InvalidSigner();
        PermitDetails calldata details = single.details;
        Allowance storage allowed = allowance[owner][details.token][single.spender];
        if (allowed.nonce++ != details.nonce) revert InvalidNonce();
        grant(allowed, details.amount, details.expiration);
        emit Permit(owner, details.token, single.spender, details.amount, details.expiration, details.nonce);
    }

    function lockdown(TokenAndSpender[] calldata approvals) external {
        for (uint256 i; i < approvals.length; i++) {
            allowance[msg.sender][approvals[i].token][approvals[i].spender].amount = 0;
            emit Lockdown(msg.sender, approvals[i].token, approvals[i].spender);
        }
    }

    function transferFrom(address from, address to, uint160 amount, address token) external {
        Allowance storage allowed = allowance[from][token][msg.sender];
        if (block.timestamp > allowed.expiration) revert AllowanceExpired(allowed.expiration);
        if (amount > allowed.amount) revert InsufficientAllowance(allowed.amount);
        if (allowed.amount != type(uint160).max) allowed.amount -= amount;
        require(pullToken(token, from, to, amount), "TRANSFER_FROM_FAILED");
    }

    // An expiration of 0 means this block.
    function grant(Allowance storage allowed, uint160 amount, uint48 expiration) private {
        (allowed.amount, allowed.expiration) = (amount, expiration == 0 ? uint48(block.timestamp) : expiration);
    }

    function signerOf(PermitSingle calldata single, bytes calldata signature) private view returns (address signer) {
        if (signature.length != 65) revert InvalidSignatureLength();
        bytes32 details = keccak256(abi.encode(keccak256(bytes(DETAILS)), single.details));
        bytes32 kind = keccak256(abi.encodePacked(SINGLE, DETAILS));
        bytes32 message = keccak256(abi.encode(kind, details, single.spender, single.sigDeadline));
        bytes32 digest = keccak256(abi.encodePacked(hex"1901", DOMAIN_SEPARATOR(), message));
        signer = ecrecover(digest, uint8(signature[64]), bytes32(signature[:32]), bytes32(signature[32:64]));
        if (signer == address(0)) revert InvalidSignature();
    }
}
