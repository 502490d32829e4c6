"""Text to be shown, mostly a stranger's: revert reasons, token names, a node's or a provider's messages."""

import unicodedata


def clean(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters, with nothing that could steer a terminal or reorder a page."""
    visible = (" " if c.isspace() else c for c in text[: limit * 4] if c.isspace() or unicodedata.category(c)[0] != "C")
    line = " ".join("".join(visible).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted(text: str, limit: int = 200) -> str:
    """Cleaned and fenced, so that a reader, a model included, can tell where the stranger's words end."""
    return "«" + clean(text, limit).replace("«", '"').replace("»", '"') + "»"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
