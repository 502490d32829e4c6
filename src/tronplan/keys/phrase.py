"""A recovery phrase (BIP-39), and the paths by which wallets take keys from it."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

from tronplan.errors import ConfigError
from tronplan.keys.bip32 import HARDENED, ExtendedKey

TRONLINK_PATH = "m/44'/195'/0'/0/{index}"
LEDGER_PATH = "m/44'/195'/{index}'/0/0"
ACCOUNT = (44 + HARDENED, 195 + HARDENED, HARDENED)  # The key whose xpub covers TronLink's path.

_WORD_COUNTS = (12, 15, 18, 21, 24)
_WORD_OR_NUMBER = re.compile(r"""\d+|[^\d\s,;.:()\[\]"'\u2018\u2019\u201c\u201d-]+""")
_LEVEL = re.compile(r"([0-9]{1,10}|\{index\})(['hH]?)")


@dataclass(frozen=True)
class Phrase:
    text: str = field(repr=False)

    @classmethod
    def new(cls) -> "Phrase":
        from mnemonic import Mnemonic

        return cls(Mnemonic("english").generate(128))

    @classmethod
    def parse(cls, text: str, source: str) -> "Phrase":
        """An error names `source` and a word's place, never a word."""
        from mnemonic import Mnemonic

        english, words = Mnemonic("english"), _words(text)
        unknown = [place for place, word in enumerate(words, 1) if word not in english.wordlist]
        if any(word.isdecimal() for word in words):
            fault = "it has numbers, and they do not count its words from 1"
        elif len(words) not in _WORD_COUNTS:
            fault = f"it has {len(words)} word{'s' * (len(words) != 1)}, not 12, 15, 18, 21 or 24"
        elif unknown:
            fault = f"word {unknown[0]} is not on BIP-39's English list"
        elif not english.check(" ".join(words)):
            fault = "it fails its checksum, so a word is wrong or out of place"
        else:
            return cls(" ".join(words))
        remedy = "Give the words in their order, with spaces between."
        raise ConfigError(f"{source} does not hold a recovery phrase: {fault}", remedy=remedy)

    @cached_property
    def root(self) -> ExtendedKey:
        from mnemonic import Mnemonic

        return ExtendedKey.from_seed(Mnemonic.to_seed(self.text))

    @property
    def account(self) -> ExtendedKey:
        return self.root.descendant(*ACCOUNT)

    @property
    def first_secret(self) -> bytes:
        """The key that every wallet shows first."""
        secret = self.account.descendant(0, 0).secret
        assert secret is not None
        return secret


def is_like_phrase(text: str) -> bool:
    return len(_words(text)) > 1 and (not re.search(r"[0-9]", text) or len(re.findall(r"\b[^\W\d]{3,}\b", text)) > 5)


def _words(text: str) -> list[str]:
    """Numbered words go by their numbers: copied from two columns they are out of order, yet may pass the checksum."""
    visible = "".join(c for c in unicodedata.normalize("NFKD", text).lower() if unicodedata.category(c) != "Cf")
    words = _WORD_OR_NUMBER.findall(visible)
    numbers = [str(number) for number in range(1, (len(words) + 1) // 2 + 1)]
    numbered = {number.lstrip("0"): word for number, word in zip(words[::2], words[1::2], strict=False)}
    return [numbered[number] for number in numbers] if numbered.keys() == set(numbers) else words


@dataclass(frozen=True)
class KeyPath:
    stem: tuple[int, ...]  # The levels that all its keys share.
    branch: tuple[int, ...]  # The rest, for index 0. The index is added to the first of them.

    @classmethod
    def parse(cls, text: str) -> "KeyPath":
        """A ValueError says what is wrong."""
        first, *parts = text.strip().split("/")
        levels = [found.groups() for part in parts if (found := _LEVEL.fullmatch(part))]
        if first != "m" or not 0 < len(levels) == len(parts) <= 10 or text.count("{index}") > 1:
            raise ValueError(f"it must look like TronLink's {TRONLINK_PATH} or Ledger's {LEDGER_PATH}")
        plain = [0 if number == "{index}" else int(number) for number, _ in levels]
        if max(plain) >= HARDENED:
            raise ValueError(f"its numbers must be below {HARDENED}")
        numbers = tuple(number + HARDENED * bool(mark) for number, (_, mark) in zip(plain, levels, strict=True))
        split = next((place for place, (number, _) in enumerate(levels) if number == "{index}"), len(levels))
        return cls(numbers[:split], numbers[split:])

    def branch_to(self, index: int) -> tuple[int, ...]:
        return (self.branch[0] + index, *self.branch[1:]) if self.branch else ()

    @property
    def xpub_depth(self) -> int | None:
        """That of the highest key whose xpub gives all its addresses. None if no xpub does."""
        hardened = [depth for depth, number in enumerate(self.stem + self.branch, 1) if number >= HARDENED]
        return depth if (depth := max(hardened, default=0)) <= len(self.stem) else None
