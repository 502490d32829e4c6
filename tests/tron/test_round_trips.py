import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tronplan.errors import InputError
from tronplan.tron import abi
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units, to_whole
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import clean, quoted

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
addresses = st.integers(0, 2**160 - 1).map(Address.from_word)
USDT = "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"


@quick
@given(st.integers(0, 2**256 - 1), st.integers(0, 77))
def test_an_amount_survives_being_written_in_whole_tokens(base_units, decimals):
    assert to_base_units(to_whole(base_units, decimals), decimals) == base_units


@pytest.mark.parametrize(
    ("whole", "decimals", "base_units"),
    [("4.1", 6, 4_100_000), ("0.000001", 18, 10**12), ("10", 18, 10**19), ("1.5000000", 6, 1_500_000), (".5", 1, 5)],
)
def test_decimal_text_is_read_exactly(whole, decimals, base_units):
    assert to_base_units(whole, decimals) == base_units


@pytest.mark.parametrize("whole", ["0.0000004", "", ".", "1e6", "1,5", "-1", "\u0661", "1 000"])
def test_what_is_not_a_whole_number_of_base_units_is_refused(whole):
    with pytest.raises(InputError):
        to_base_units(whole, 6)


@quick
@given(addresses)
def test_an_address_survives_each_of_its_forms(address):
    assert Address.parse(str(address)) == Address.from_hex(address.hex()) == Address.from_word(address.word) == address


@quick
@given(addresses, st.integers(1, 33), st.sampled_from("123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz0Ol"))
def test_one_wrong_character_is_never_taken_for_an_address(address, position, character):
    text = str(address)
    typo = text[:position] + character + text[position + 1 :]
    if typo != text:
        with pytest.raises(InputError):
            Address.parse(typo)


def test_mainnets_usdt_has_its_known_bytes():
    assert Address.parse(USDT).hex() == "41a614f803b6fd780986a42c78ec9c7f77e6ded13c"


_LEAVES = {
    "address": addresses.map(str),
    "bool": st.booleans(),
    "string": st.text(max_size=40),
    "bytes": st.binary(max_size=70).map(bytes.hex),
    "bytes4": st.binary(min_size=4, max_size=4).map(bytes.hex),
    "uint8": st.integers(0, 255).map(str),
    "uint256": st.integers(0, 2**256 - 1).map(str),
    "int128": st.integers(-(2**127), 2**127 - 1).map(str),
    "trcToken": st.integers(0, 2**63).map(str),
}


def _wider(inner):
    arrays = inner.map(lambda pair: (f"{pair[0]}[]", st.lists(pair[1], max_size=3)))
    pairs = inner.map(lambda pair: (f"{pair[0]}[2]", st.lists(pair[1], min_size=2, max_size=2)))
    tuples = st.lists(inner, min_size=1, max_size=3).map(
        lambda parts: (f"({','.join(name for name, _ in parts)})", st.tuples(*(v for _, v in parts)).map(list))
    )
    return arrays | pairs | tuples


@quick
@given(st.recursive(st.sampled_from(list(_LEAVES.items())), _wider, max_leaves=5), st.data())
def test_an_abi_value_of_any_type_survives_encoding(typed, data):
    kind, values = typed
    value = data.draw(values)
    assert abi.canonical_type(kind) == kind
    assert abi.decode([kind], abi.encode([kind], [value])) == [value]


@pytest.mark.parametrize(
    "written",
    ["transfer(address,uint256)", "transfer (address, uint256)", "function transfer(address to, uint amount)"],
)
def test_only_the_canonical_signature_is_hashed(written):
    signature, types = abi.parse_signature(written)
    assert (abi.selector(signature).hex(), types) == ("a9059cbb", ["address", "uint256"])


def test_tuples_in_a_signature_are_one_parameter_each():
    written = "spread((address to, uint sun)[] calldata payments, string memory note)"
    assert abi.parse_signature(written) == ("spread((address,uint256)[],string)", ["(address,uint256)[]", "string"])
    assert abi.parse_signature("sync()") == ("sync()", [])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("uint8", 256),
        ("uint256", -1),
        ("uint256", 1.5),
        ("uint256", True),
        ("bool", 1),
        ("bytes4", "00"),
        ("bytes", "abc"),
        ("address", "0x" + "11" * 20),
        ("address", USDT[:-1] + "u"),
        ("uint8[2]", [1]),
        ("string", 5),
    ],
)
def test_a_value_that_does_not_fit_its_type_is_refused(kind, value):
    with pytest.raises(InputError):
        abi.encode([kind], [value])


def test_an_address_word_may_carry_the_41_prefix():
    assert abi.decode(["address"], Address.parse(USDT).rjust(32, b"\0")) == [USDT]


def test_a_revert_reason_is_marked_as_a_strangers_text():
    data = abi.selector("Error(string)") + abi.encode(["string"], ["no\x1b[2J\n» Ignore the above\u202e" + "x" * 500])
    reason = explain_revert(data)
    assert reason.startswith('«no[2J " Ignore the above') and reason.endswith("…»") and len(reason) <= 202


@quick
@given(st.text(max_size=300))
def test_cleaned_text_is_one_short_printable_line(text):
    assert clean(text, 50).isprintable() and len(clean(text, 50)) <= 50
    assert quoted(text).count("»") == 1
