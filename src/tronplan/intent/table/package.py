"""The XML parts of an .xlsx file, streamed under one budget.

openpyxl's loader builds every style, string, range and empty cell that a file lists, and a few kilobytes list millions.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

from tronplan.errors import InputError
from tronplan.intent.table.sheet import too_large

_MAX_UNZIPPED_BYTES = 32 * 2**20  # XML takes about four times the room of the same table as text.
_MAX_ELEMENTS = 1_200_000  # A filled cell takes two.
_FREE_ELEMENTS, _ELEMENTS_PER_BYTE = 200_000, 2  # Spreadsheets save less than one element for each zipped byte.
_MAX_DEPTH = 64
_CHUNK_BYTES = 2**19

Element = tuple[str, str, dict[str, str], str]  # Its parent's tag, its own tag, its attributes and its text.


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._bytes_left = _MAX_UNZIPPED_BYTES
        self._max_elements = min(_MAX_ELEMENTS, _FREE_ELEMENTS + _ELEMENTS_PER_BYTE * len(data))
        self._elements = 0

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the name of each part that `part` refers to, by id."""
        folder, name = posixpath.split(part)
        links = {
            link["Id"]: (posixpath.basename(link["Type"]), posixpath.normpath(posixpath.join(folder, link["Target"])))
            for _, tag, link, _ in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
            if tag == "Relationship"
        }
        return {id_: link for id_, link in links.items() if link[1].lstrip("/") in self._archive.NameToInfo}

    def elements(self, part: str) -> Iterator[Element]:
        """Each element as it closes, so after its children."""
        data = self._unzip(part)
        opened: list[tuple[str, dict[str, str]]] = [("", {})]
        closed: list[Element] = []
        text: list[str] = []

        def start(name: str, attributes: dict[str, str]) -> None:
            opened.append((name.rpartition(":")[2], attributes))
            text.clear()

        def end(_: str) -> None:
            tag, attributes = opened.pop()
            closed.append((opened[-1][0], tag, attributes, "".join(text)))
            text.clear()

        def refuse_doctype(*_: object) -> None:
            raise too_costly("declares XML entities, which can grow without bound")

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text.append
        parser.StartDoctypeDeclHandler = refuse_doctype
        for offset in range(0, len(data), _CHUNK_BYTES):
            is_last = offset + _CHUNK_BYTES >= len(data)
            parser.Parse(data[offset : offset + _CHUNK_BYTES], is_last)
            if len(opened) > _MAX_DEPTH or not (closed or is_last):
                raise too_costly("has XML that is nested too deeply, or an overlong cell or tag")
            yield from closed
            closed.clear()

    def charge(self, size_bytes: int) -> None:
        self._bytes_left -= size_bytes
        if self._bytes_left < 0:
            raise too_costly(f"is larger than {_MAX_UNZIPPED_BYTES // 2**20} MiB once unzipped")

    def _unzip(self, part: str) -> bytes:
        """A part is charged for each time that it is read, and before it is parsed."""
        member = self._archive.getinfo(part.lstrip("/"))
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others.
            raise too_costly("is compressed in a way that no spreadsheet uses")
        self.charge(member.file_size)
        with self._archive.open(member) as file:
            data = file.read(member.file_size)  # With no size, zipfile inflates far past a size that is understated.
        self._elements += data.count(b"<") - data.count(b"</")
        if self._elements > self._max_elements:
            raise too_costly(f"has more than {self._max_elements:,} cells, values and styles, counting empty cells")
        return data


def too_costly(fault: str) -> InputError:
    remedy = 'Nothing was spent. Copy the payments alone into a new workbook, or save their sheet as "CSV UTF-8".'
    return too_large(f"the workbook {fault}", remedy)
