"""Where each column lies in a Parquet file, which Polars does not tell.

The footer is a FileMetaData in Thrift's compact encoding. The field numbers are parquet.thrift's.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_ROW_GROUPS, _COLUMNS, _METADATA = 4, 1, 3
_PATH, _SIZE, _DATA_PAGE, _DICTIONARY_PAGE = 3, 7, 9, 11


def column_spans(file: memoryview) -> list[tuple[int, int, str]]:
    """The start, stop and column name of each column chunk, in file order."""
    length = int.from_bytes(file[-8:-4], "little")
    footer = _struct(iter(bytes(file[-8 - length : -8])))
    spans = []
    for group in footer[_ROW_GROUPS]:
        for chunk in (column[_METADATA] for column in group[_COLUMNS]):
            start = chunk.get(_DICTIONARY_PAGE) or chunk[_DATA_PAGE]
            spans.append((start, start + chunk[_SIZE], chunk[_PATH][0].decode()))
    return sorted(spans)


def _struct(stream: Iterator[int]) -> dict[int, Any]:
    fields, number = {}, 0
    while head := next(stream):
        number = number + (head >> 4) if head >> 4 else _value(stream, _I16)
        kind = head & 15
        fields[number] = kind == _TRUE if kind <= _FALSE else _value(stream, kind)
    return fields


def _value(stream: Iterator[int], kind: int) -> Any:
    if _I16 <= kind <= _I64:
        zigzag = _varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        return _struct(stream)
    if kind in (_LIST, _SET):
        head = next(stream)
        count = _varint(stream) if head >> 4 == 15 else head >> 4
        return [_value(stream, head & 15) for _ in range(count)]
    size = _varint(stream) if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
    return bytes(islice(stream, size))


def _varint(stream: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(stream)) > 127:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift
