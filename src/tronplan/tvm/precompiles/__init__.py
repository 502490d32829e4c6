"""The precompiled contracts, by address."""

from collections.abc import Callable

from tronplan.tvm.faults import Unsupported
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment
from tronplan.tvm.precompiles import bn128, hashes, modexp, signatures
from tronplan.tvm.precompiles.base import BadInput, Precompile
from tronplan.tvm.words import word_count

__all__ = ["BadInput", "Precompile", "find"]


def _price(fixed: int, per_word: int = 0) -> Callable[[bytes, Features], int]:
    return lambda data, _: fixed + per_word * word_count(len(data))


def _unmodelled(price: int, what: str, switch: str) -> Precompile:
    def run(_data: bytes, _context: Environment) -> bytes:
        raise Unsupported(f"a contract calls the precompile that {what}")

    return Precompile(_price(price), run, switch)


_PRECOMPILES = {
    0x01: Precompile(_price(3_000), signatures.ecrecover),
    0x02: Precompile(_price(60, 12), hashes.sha256),
    0x03: Precompile(_price(600, 120), hashes.double_sha256),
    0x04: Precompile(_price(15, 3), hashes.identity),
    0x05: Precompile(modexp.price, modexp.run),
    0x06: Precompile(_price(150), bn128.add),
    0x07: Precompile(_price(6_000), bn128.multiply),
    0x08: Precompile(bn128.pairing_price, bn128.pairing),
    0x09: Precompile(signatures.batch_price, signatures.batch_validate),
    0x0A: Precompile(signatures.multisig_price, signatures.validate_multisig),
    0x100: Precompile(_price(6_900), signatures.p256_verify, "osaka"),
    0x20003: Precompile(_price(600, 120), hashes.ripemd160, "compatible_evm"),
    0x20009: Precompile(hashes.blake2f_price, hashes.blake2f, "compatible_evm"),
    # On mainnet this is an empty address, which the parameters do not reveal; so it is refused at any budget.
    0x2000A: _unmodelled(0, "checks KZG proofs", "blob"),
    **{
        0x1000001 + n: _unmodelled(price, "checks shielded proofs", "shielded")
        for n, price in enumerate((150_000, 200_000, 150_000, 500))
    },
    **{
        0x1000005 + n: _unmodelled(price, "reads votes and rewards", "vote")
        for n, price in enumerate((500, 20, 500, 20, 20, 20))
    },
    **{word: _unmodelled(50, "reads stakes and resources", "stake_v2") for word in range(0x100000B, 0x1000016)},
}


def find(word: int, rules: Features) -> Precompile | None:
    """The whole word is compared, so an address with the 0x41 prefix is no precompile."""
    precompile = _PRECOMPILES.get(word)
    if precompile and precompile.switch and not getattr(rules, precompile.switch):
        return None
    return precompile
