"""Joins the 64-bit ELF objects that LLVM has written into one, as `ld -r` would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from struct import Struct
from typing import NamedTuple

_FILE = Struct("<40sQ12sHH")  # the start, where the sections are, the rest, their number, the names
_SECTION = Struct("<IIQQQQIIQQ")
_SYMBOL = Struct("<IBBHQQ")
_RELOCATION = Struct("<QIIq")
_SYMTAB, _STRTAB, _RELA, _NOBITS = 2, 3, 4, 8
_INFO_LINK = 0x40
_OF_A_SECTION, _OF_A_FILE = 3, 4  # types of symbol
_HIDDEN = 2
_FIRST_RESERVED_INDEX = 0xFF00


class _Header(NamedTuple):
    name: int = 0
    type: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


@dataclass(eq=False)
class _Symbol:
    name: bytes
    info: int = 0  # the binding, which is 0 for local, above four bits for the type
    visibility: int = 0
    section: int = 0  # 0 for undefined
    value: int = 0
    size: int = 0


@dataclass
class _Section:
    name: bytes
    header: _Header
    symbol: _Symbol
    data: bytearray = field(default_factory=bytearray)
    relocations: list[tuple[int, int, _Symbol, int]] = field(default_factory=list)

    def append(self, header: _Header, data: bytes) -> int:
        """Gives the offset at which the part starts."""
        alignment = max(header.alignment, 1)
        start = self.header.size + -self.header.size % alignment
        if header.type != _NOBITS:
            self.data += bytes(start - len(self.data)) + data
        alignment = max(alignment, self.header.alignment)
        self.header = self.header._replace(size=start + header.size, alignment=alignment)
        return start


def join(objects: Sequence[bytes]) -> bytes:
    """Sections of one name follow each other. Hidden symbols are resolved, and become local."""
    joined = _Joined()
    for image in objects:
        joined.add(image)
    return joined.image(objects[0])


class _Joined:
    def __init__(self) -> None:
        self._sections: dict[tuple[bytes, int, int], _Section] = {}
        self._locals: list[_Symbol] = []
        self._globals: dict[bytes, _Symbol] = {}

    def add(self, image: bytes) -> None:
        _, start, _, count, names_at = _FILE.unpack_from(image)
        table = image[start : start + count * _SECTION.size]
        headers = [_Header(*fields) for fields in _SECTION.iter_unpack(table)]

        def data(header: _Header) -> bytes:
            return image[header.offset : header.offset + header.size * (header.type != _NOBITS)]

        places: dict[int, tuple[_Section, int]] = {}
        for number, header in enumerate(headers):
            if number and header.type not in (_SYMTAB, _STRTAB, _RELA):
                assert not header.link, "sections that refer to others are not joined"
                section = self._section(_string(image, headers[names_at], header.name), header)
                places[number] = section, section.append(header, data(header))
        (symtab,) = (header for header in headers if header.type == _SYMTAB)
        symbols = [
            self._symbol(_Symbol(_string(image, headers[symtab.link], name), *fields), places)
            for name, *fields in _SYMBOL.iter_unpack(data(symtab))
        ]
        for header in (header for header in headers if header.type == _RELA):
            section, start = places[header.info]
            for offset, kind, number, addend in _RELOCATION.iter_unpack(data(header)):
                symbol, shift = symbols[number]
                section.relocations.append((start + offset, kind, symbol, addend + shift))

    def _section(self, name: bytes, header: _Header) -> _Section:
        key = name, header.flags, header.entry_size
        if key not in self._sections:
            symbol = _Symbol(b"", _OF_A_SECTION, section=len(self._sections) + 1)
            self._sections[key] = _Section(name, header._replace(size=0), symbol)
        return self._sections[key]

    def _symbol(
        self, symbol: _Symbol, places: dict[int, tuple[_Section, int]]
    ) -> tuple[_Symbol, int]:
        """What stands for it in the result, and what a relocation must add to that."""
        if 0 < symbol.section < _FIRST_RESERVED_INDEX:
            section, start = places[symbol.section]
            if symbol.info == _OF_A_SECTION:
                return section.symbol, start
            symbol.section, symbol.value = section.symbol.section, symbol.value + start
        if symbol.info >> 4:
            known = self._globals.setdefault(symbol.name, symbol)
            if symbol.section:
                vars(known).update(vars(symbol))
            return known, 0
        if symbol.section and symbol.info != _OF_A_FILE:
            self._locals.append(symbol)
        return symbol, 0

    def image(self, model: bytes) -> bytes:
        """`model` gives the machine and the system."""
        names, body, headers = _Strings(), bytearray(_FILE.size), [_Header(alignment=0)]
        for name, header, data in self._contents(names):
            header = header._replace(name=names.add(name))
            body += bytes(-len(body) % header.alignment)
            size = header.size if header.type == _NOBITS else len(data)
            headers.append(header._replace(offset=len(body), size=size))
            body += data
        body += bytes(-len(body) % 8)
        start, _, rest, _, _ = _FILE.unpack_from(model)
        _FILE.pack_into(body, 0, start, len(body), rest, len(headers), len(headers) - 1)
        return b"".join([body, *(_SECTION.pack(*header) for header in headers)])

    def _contents(self, names: _Strings) -> Iterator[tuple[bytes, _Header, bytes | bytearray]]:
        """The sections, their relocations, the symbols, and last the names of all these."""
        sections = list(self._sections.values())
        relocated = [section for section in sections if section.relocations]
        symtab = len(sections) + len(relocated) + 1
        for symbol in self._globals.values():
            if symbol.visibility == _HIDDEN and symbol.section:
                symbol.info, symbol.visibility = symbol.info & 0xF, 0
        of_sections = (section.symbol for section in sections)
        symbols = [_Symbol(b""), *of_sections, *self._locals, *self._globals.values()]
        symbols.sort(key=lambda symbol: symbol.info >> 4 > 0)
        numbers = {symbol: number for number, symbol in enumerate(symbols)}
        yield from ((section.name, section.header, section.data) for section in sections)
        for section in relocated:
            header = _Header(type=_RELA, flags=_INFO_LINK, link=symtab, info=section.symbol.section)
            entries = (
                _RELOCATION.pack(offset, kind, numbers[symbol], addend)
                for offset, kind, symbol, addend in section.relocations
            )
            yield b".rela" + section.name, _of_table(header, _RELOCATION), b"".join(entries)
        local_count = sum(symbol.info >> 4 == 0 for symbol in symbols)
        entries = (
            _SYMBOL.pack(names.add(s.name), s.info, s.visibility, s.section, s.value, s.size)
            for s in symbols
        )
        header = _Header(type=_SYMTAB, link=symtab + 1, info=local_count)
        yield b".symtab", _of_table(header, _SYMBOL), b"".join(entries)
        yield b".strtab", _Header(type=_STRTAB), names.data


def _of_table(header: _Header, entry: Struct) -> _Header:
    return header._replace(alignment=8, entry_size=entry.size)


class _Strings:
    def __init__(self) -> None:
        self.data = bytearray(1)

    def add(self, name: bytes) -> int:
        if not name:
            return 0
        self.data += name + b"\0"
        return len(self.data) - len(name) - 1


def _string(image: bytes, table: _Header, offset: int) -> bytes:
    start = table.offset + offset
    return image[start : image.index(0, start)]
