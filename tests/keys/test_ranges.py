"""Addresses are those that other wallets show for the same phrases."""

import pytest

from tests.support.stage import intent, send_trx, stranger
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import account_key
from tronplan.errors import ConfigError, InputError
from tronplan.keys import bip32
from tronplan.keys.bip32 import HARDENED, ExtendedKey
from tronplan.keys.keyring import Keyring, keystore_of
from tronplan.keys.phrase import LEDGER_PATH, Phrase, is_like_phrase
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address

PHRASE = "abandon " * 11 + "about"
XPUB = "xpub6D1AabNHCupeiLM65ZR9UStMhJ1vCpyV4XbZdyhMZBiJXALQtmn9p42VTQckoHVn8WNqS7dqnJokZHAHcHGoaQgmv8D45oNUKx6DZMNZBCd"
FIRST, SECOND = "TUEZSdKsoDHQMeZwihtdoBiN46zxhGWYdH", "TSeJkUh4Qv67VNFwY8LaAxERygNdy6NQZK"
LEDGERS_SECOND = "TLrpNTBuCpGMrB9TyVwgEhNVRhtWEQPHh4"
FROM_PHRASE = 'mnemonic_env = "PHRASE"'


@pytest.fixture
def keyring(tmp_path, monkeypatch):
    monkeypatch.setenv("TRONPLAN_HOME", str(tmp_path))
    monkeypatch.setenv("PHRASE", PHRASE)

    def build(*lines, top=""):
        (tmp_path / "config.toml").write_text("\n".join([top, "[wallets.deposits]", *lines]))
        return Keyring(load_config())

    return build


@pytest.mark.parametrize("has_coincurve", [True, False])
def test_the_first_vector_of_bip32(monkeypatch, has_coincurve):
    if not has_coincurve:
        monkeypatch.setattr(bip32, "_has_coincurve", lambda: False)
    middle = ExtendedKey.from_seed(bytes(range(16))).descendant(HARDENED, 1, HARDENED + 2)
    last = "xpub6H1LXWLaKsWFhvm6RVpEL9P4KfRZSW7abD2ttkWP3SSQvnyA8FSVqNTEcYFgJS2"
    last += "UaFcxupHiYkro49S8yGasTvXEYBVPamhGW6cFJodrTHy"
    assert middle.descendant(2, 10**9).xpub == ExtendedKey.from_xpub(middle.xpub).descendant(2, 10**9).xpub == last


def test_a_phrase_and_both_its_xpubs_give_one_range(keyring):
    deeper = ExtendedKey.from_xpub(XPUB).descendant(0).xpub
    sources = [FROM_PHRASE, f'xpub = "{XPUB}"', f'xpub = "{deeper}"', f'{FROM_PHRASE}\nxpub = "{XPUB}"']
    ranges = [keyring(source, f"count = {count}").ranges["deposits"] for count, source in enumerate(sources, 2)]
    assert {tuple(map(str, each.addresses()[:2])) for each in ranges} == {(FIRST, SECOND)}
    assert [len(each.addresses()) for each in ranges] == [2, 3, 4, 5]
    assert [each.can_sign for each in ranges] == [True, False, False, True]
    assert len({each.key_id for each in ranges}) == 1 and ranges[0].xpub == XPUB

    ledger = keyring(FROM_PHRASE, f'path = "{LEDGER_PATH}"', "count = 2").ranges["deposits"]
    assert list(map(str, ledger.addresses())) == [FIRST, LEDGERS_SECOND]
    assert ledger.key_id != ranges[0].key_id and ledger.xpub is None
    assert ledger.wallet(1).open_signer().address == LEDGERS_SECOND


def test_an_address_is_derived_only_when_it_is_needed(keyring, monkeypatch):
    derived, address = [], ExtendedKey.address.fget
    monkeypatch.setattr(ExtendedKey, "address", property(lambda key: derived.append(key.number) or address(key)))
    keyring(FROM_PHRASE, "count = 100000")
    runtime = Runtime(load_config())
    assert derived == [] and runtime.key_ids == {runtime.wallets.ranges["deposits"].key_id}
    last = runtime.wallets.find("deposits/99999")
    assert runtime.wallet(str(last)).name == "deposits/99999" and runtime.wallet(SECOND).name == "deposits/1"
    assert set(derived) == {99_999, 0, 1}


def test_a_range_is_never_the_default_wallet_and_a_phrase_with_no_count_is_one_wallet(keyring):
    wallets = keyring(FROM_PHRASE, "count = 3")
    for wrong in (None, "deposits", "deposits/3", "deposits/-1", "deposits/01", "deposits/"):
        with pytest.raises(InputError, match="deposits/0 to deposits/2"):
            wallets.find(wrong)
    assert wallets.derived(stranger(1)) is None and wallets.derived(Address.parse(SECOND)).name == "deposits/1"
    assert str(keyring(FROM_PHRASE, "count = 3", top='wallet = "deposits/1"').find(None)) == SECOND
    assert str(keyring(FROM_PHRASE).find(None)) == FIRST
    assert str(keyring(FROM_PHRASE, "path = \"m/44'/195'/1'/0/0\"").find(None)) == LEDGERS_SECOND
    with pytest.raises(ConfigError, match="must be one address"):
        keyring(FROM_PHRASE, "count = 3", top='wallet = "deposits"')


ANOTHERS_XPUB = Phrase("test " * 11 + "junk").account.xpub


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (['mnemonic_env = "UNSET"'], "UNSET is not set"),
        ([f'mnemonic_env = "{PHRASE}"'], "mnemonic_env takes a name"),
        ([f'key_env = "{"ab" * 32}"'], "key_env takes a name"),
        ([FROM_PHRASE, f'xpub = "{ANOTHERS_XPUB}"'], "does not belong"),
        ([f'xpub = "{XPUB[:-1]}e"'], "typo"),
        (['xpub = "xprv9s21ZrQH143K"'], "private key"),
        ([f'xpub = "{Phrase(PHRASE).root.xpub}"'], "depth 0.*3 or 4"),
        ([f'xpub = "{ExtendedKey.from_xpub(XPUB).descendant(1).xpub}"'], "not on the path"),
        ([f'xpub = "{XPUB}"', f'path = "{LEDGER_PATH}"'], "hardened"),
        ([FROM_PHRASE, 'path = "44/195/{index}"'], "must look like"),
        ([FROM_PHRASE, 'path = "m/44h/195h/0h/0/0"', "count = 2"], "needs {index}"),
        ([FROM_PHRASE, 'key_env = "KEY"'], "key_env"),
        ([FROM_PHRASE, "count = 2", "permission_id = 2"], "signs for itself"),
    ],
)
def test_a_mistaken_table_is_refused_with_its_cause(keyring, lines, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        keyring(*lines)
    assert not any(secret in str(caught.value) for secret in ("xprv9", "abandon", "abab"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("abandon " * 11, "11 words"),
        ("abandon " * 11 + "abuot", "word 12 is not"),
        ("abandon " * 12, "checksum"),
        ("1. abandon " * 11 + "12. about", "do not count its words"),
    ],
)
def test_a_mistyped_phrase_is_refused_without_being_repeated(text, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        Phrase.parse(text, "PHRASE")
    assert "abandon" not in str(caught.value) and "abuot" not in str(caught.value)


def test_a_phrase_is_read_as_wallets_and_editors_give_it():
    words = Phrase.new().text.split()
    columns = "\r\n".join(f"{n + 1:02}. {words[n]}\t{n + 7}) {words[n + 6]}" for n in range(6))
    for text in (columns, ",".join(words), f'\ufeff"{" ".join(words)}" ', "\u200b\u00a0".join(words), str(words)):
        assert is_like_phrase(text) and Phrase.parse(text, "it").text.split() == words
    assert not is_like_phrase("dead beef 0123 " * 2 + "4567 " * 10)


def test_a_stored_phrase_must_agree_with_the_xpub_and_the_variable_of_its_name(keyring):
    keystore_of(load_config()).add("deposits", Phrase("test " * 11 + "junk"), "passphrase")
    assert keyring(f'xpub = "{ANOTHERS_XPUB}"', "count = 2").ranges
    for line, cause in ((f'xpub = "{XPUB}"', "does not belong"), (FROM_PHRASE, "another in the keystore")):
        with pytest.raises(ConfigError, match=cause):
            keyring(line, "count = 2")


def test_a_derived_address_pays_by_name_or_address_but_not_with_only_an_xpub(stage):
    stage.chain.pay(account_key(0), Address.parse(SECOND), 20 * 10**6)
    stage.configure(f'[wallets.deposits]\n{FROM_PHRASE}\nxpub = "{XPUB}"\ncount = 20')
    with stage.client() as watcher, pytest.raises(ConfigError, match="only an xpub"):
        watcher.execute(intent(send_trx(stranger(1), "1 TRX"), **{"from": "deposits/1"}))
    stage.set_environment(PHRASE=PHRASE)
    with stage.client() as holder:
        for sender, amount in (("deposits/1", "2 TRX"), (SECOND, "3 TRX")):
            report = holder.execute(intent(send_trx(stranger(1), amount), **{"from": sender}))
            assert report.status == "all_steps_completed"
    assert stage.chain.trx_balance(stranger(1)) == 5 * 10**6
