"""TRON's own vocabulary: addresses, amounts, the ABI and transactions. No I/O."""
