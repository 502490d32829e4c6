"""Text to be shown, mostly a stranger's: revert reasons, token names, a node's or a provider's messages."""

import re
import unicodedata

# A private key, or most of the words of a recovery phrase.
_SECRET = re.compile(r"[0-9a-f]{48,}|\b[a-z]{3,8}(?:[\s,][\s,.0-9]*[a-z]{3,8}\b){8,}", re.IGNORECASE)


def clean(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters, with nothing that could steer a terminal or reorder a page."""
    visible = (" " if c.isspace() else c for c in text[: limit * 4] if c.isspace() or unicodedata.category(c)[0] != "C")
    line = " ".join("".join(visible).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted(text: str, limit: int = 200) -> str:
    """Cleaned and fenced, so that a reader, a model included, can tell where the stranger's words end."""
    return "«" + clean(text, limit).replace("«", '"').replace("»", '"') + "»"


def without_secrets(text: str) -> str:
    """For repeating what a user gave in the place of a name."""
    return _SECRET.sub("(hidden)", text)


def decoded(content: bytes) -> str:
    """A file's text. PowerShell's > writes UTF-16."""
    return content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
