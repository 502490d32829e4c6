import pytest

from tronplan.errors import ConfigError
from tronplan.keys.signer import KeySigner, Signer, parse_key
from tronplan.tron.address import Address
from tronplan.tron.crypto import recover, sha256

SECRET = sha256(b"tronplan sandbox 1")
HEX = SECRET.hex()
CURVE_ORDER = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141"


def test_the_key_one_has_the_well_known_address():
    assert Address.parse(KeySigner((1).to_bytes(32)).address).hex() == "417e5f4552091a69125d5dfcb7b8c2659029395bdf"


def test_a_signature_recovers_to_the_signer():
    signer, digest = KeySigner(SECRET), sha256(b"a transaction")
    signature = signer.sign(digest)
    assert len(signature) == 65
    assert recover(digest, signature) == Address.parse(signer.address)


def test_only_a_digest_is_signed():
    with pytest.raises(ValueError, match="32 bytes"):
        KeySigner(SECRET).sign(b"a whole transaction")


def test_a_signer_shows_its_address_and_not_its_key():
    signer = KeySigner(SECRET)
    assert repr(signer) == str(signer) == f"KeySigner({signer.address})"


def test_any_object_with_an_address_and_sign_is_a_signer():
    class Cloud:
        address = KeySigner(SECRET).address

        def sign(self, digest):
            return KeySigner(SECRET).sign(digest)

    assert isinstance(Cloud(), Signer)
    assert isinstance(KeySigner(SECRET), Signer)
    assert not isinstance(HEX, Signer)


@pytest.mark.parametrize("secret", [bytes(32), SECRET[:31], HEX, bytes.fromhex(CURVE_ORDER)])
def test_a_signer_refuses_what_is_not_a_key(secret):
    with pytest.raises(ConfigError, match="32 bytes"):
        KeySigner(secret)


@pytest.mark.parametrize("text", [HEX, f"0x{HEX}", f"0X{HEX.upper()}", f"  {HEX}\r\n", f"{HEX[:32]}\n{HEX[32:]}"])
def test_a_key_is_read_as_people_paste_it(text):
    assert parse_key(text, "TRON_PRIVATE_KEY") == SECRET


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (" ", "it is empty"),
        (HEX[:-1], "it has 63 hex digits, not 64"),
        (HEX[:-1] + "g", "it has characters that are not hex digits"),
        ("0" * 64, "it is outside the range of the curve secp256k1"),
        (CURVE_ORDER, "it is outside the range of the curve secp256k1"),
        ("abandon " * 11 + "about", "it looks like a recovery phrase"),
        ("TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t", "it looks like an address"),
    ],
)
def test_a_bad_key_is_named_by_its_source_and_never_echoed(text, fault):
    with pytest.raises(ConfigError) as caught:
        parse_key(text, "TRON_PRIVATE_KEY")
    assert caught.value.message == f"TRON_PRIVATE_KEY does not hold a private key: {fault}"
