"""All that a command prints. With --json, standard output gets one document, and the rest goes to standard error."""

import io
import json
import logging
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment, Segments
from rich.text import Text

from tronplan.errors import Error

PIPED_WIDTH = 120
PROBLEMS_SHOWN = 200


class HasJson(Protocol):
    def as_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Lines:
    """Text that the terminal wraps by itself, so that it can be copied or searched whole."""

    text: str
    style: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.text.split("\n"):
            yield Segment(line, console.get_style(self.style or "none"))
            yield Segment.line()


class _PlainConsole(Console):
    """No string is markup, and no control character gets through, whoever wrote it."""

    def __init__(self, *, stderr: bool) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal and "COLUMNS" not in os.environ:
            self.width = PIPED_WIDTH

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            is_safe = segment.control or segment.text == "\n" or segment.text.isprintable()
            yield segment if is_safe else Segment(_visible(segment.text), segment.style)

    def on_broken_pipe(self) -> None:
        """A reader that has gone away is no reason to abandon a run."""
        _discard(self.file)


@dataclass
class _State:
    as_json: bool = False
    has_answered: bool = False
    is_stdout_reserved: bool = False


_state = _State()


def begin(*, as_json: bool) -> None:
    _state.as_json, _state.has_answered, _state.is_stdout_reserved = as_json, False, as_json
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # Closed by whoever started us.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("tronplan").setLevel(logging.INFO)


def reserve_stdout() -> None:
    _state.is_stdout_reserved = True


def is_json() -> bool:
    return _state.as_json


def console(*, stderr: bool = False) -> Console:
    """For people: standard output, unless that is reserved for a program."""
    return _PlainConsole(stderr=stderr or _state.is_stdout_reserved)


def show(result: HasJson | Mapping[str, Any], view: Callable[[], RenderableType]) -> None:
    """The command's one answer."""
    if _state.as_json:
        _write_json(result)
    else:
        say(view())


def say(view: RenderableType, *, stderr: bool = False) -> None:
    """Anything on the way to the answer."""
    screen = console(stderr=stderr)
    segments: list[Segment] = []
    for line in Segment.split_lines(screen.render(view)):
        while line and not line[-1].text.strip():  # The padding of tables.
            line.pop()
        last = [Segment(line[-1].text.rstrip(), line[-1].style)] if line else []
        segments += [*line[:-1], *last, Segment.line()]
    screen.print(Segments(segments), crop=False)


def write(text: str) -> None:
    """For programs, so always UTF-8."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        _discard(sys.stdout)


def show_error(error: Error) -> None:
    if _state.as_json and not _state.has_answered:
        _write_json(error)
        return
    lines = [str(problem) for problem in error.problems] or [error.message]
    label = Text(f"Error {error.error}: ", "bold red")
    screen = console(stderr=True)
    if len(lines) == 1:
        screen.print(Text.assemble(label, lines[0]), soft_wrap=True)
    else:
        screen.print(Text.assemble(label, f"{len(lines):,} mistakes"))
        screen.print("\n".join(f"  {line}" for line in lines[:PROBLEMS_SHOWN]), soft_wrap=True)
        if len(lines) > PROBLEMS_SHOWN:
            screen.print(f"  and {len(lines) - PROBLEMS_SHOWN:,} more, which --json lists")
    screen.print(in_flags(error.remedy), soft_wrap=True)


def in_flags(advice: str) -> str:
    """The library names a field of the intent, which a table has no place for."""
    return advice.replace("set `again`", "execute with --again")


def _write_json(result: HasJson | Mapping[str, Any]) -> None:
    _state.has_answered = True
    document = result if isinstance(result, Mapping) else result.as_json()
    write(json.dumps(document, indent=2 if sys.stdout.isatty() else None) + "\n")


def _visible(text: str) -> str:
    return "".join(c for c in text if c == "\n" or unicodedata.category(c)[0] != "C")


def _discard(stream: Any) -> None:
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
