"""Which of a permission's keys sign. A node burns a fee for a second signature, and bills the bytes of each."""

from collections.abc import Collection, Iterable, Mapping

from tronplan.tron.address import Address


def fewest(weights: Mapping[Address, int], threshold: int, keys: Iterable[Address]) -> list[Address] | None:
    """None if all of them together weigh too little. A key that is not the permission's is never among them."""
    return _enough(weights, threshold, sorted(weights.keys() & set(keys), key=lambda key: (-weights[key], key)))


def signature_count(weights: Mapping[Address, int], threshold: int, here: Collection[Address] | None) -> int:
    """`here` is None if it is not known who will sign. If they are too few, any others may, so the lightest count."""
    chosen = fewest(weights, threshold, weights if here is None else here)
    return len(chosen or _enough(weights, threshold, sorted(weights, key=weights.__getitem__)) or weights) or 1


def _enough(weights: Mapping[Address, int], threshold: int, ranked: list[Address]) -> list[Address] | None:
    weight = 0
    for count, key in enumerate(ranked, 1):
        if (weight := weight + weights[key]) >= threshold:
            return ranked[:count]
    return None
