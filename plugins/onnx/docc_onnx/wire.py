"""Takes the weights out of a serialized model, so that protobuf does not have to copy them."""

from __future__ import annotations

from collections.abc import Iterator

__all__ = ["strip"]

#: The field numbers of ModelProto.graph, GraphProto.initializer and TensorProto.raw_data.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_VARINT, _DELIMITED = 0, 2
_WIDTHS = {1: 8, 5: 4}


def strip(model: memoryview) -> tuple[bytes, list[memoryview | None]]:
    """The model without the raw data of its graph's initializers, and the data of each.

    ValueError if the bytes are not a whole protobuf message.
    """
    found: list[memoryview | None] = []

    def without(message: memoryview, path: tuple[int, ...]) -> bytes:
        pieces: list[bytes | memoryview] = []
        for number, field, payload in _fields(message):
            if number != path[0] or payload is None:
                pieces.append(field)
            elif len(path) == 1:
                found[-1] = payload
            else:
                found.extend([None] * (len(path) == 2))
                inner = without(payload, path[1:])
                pieces += [_encoded(number << 3 | _DELIMITED), _encoded(len(inner)), inner]
        return b"".join(pieces)

    return without(model, (_GRAPH, _INITIALIZER, _RAW_DATA)), found


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview | None]]:
    """The number of each field, all its bytes, and its payload if it has a length."""
    end = 0
    while end < len(message):
        start, payload = end, None
        tag, end = _decoded(message, start)
        if tag & 7 == _VARINT:
            end = _decoded(message, end)[1]
        elif tag & 7 == _DELIMITED:
            length, end = _decoded(message, end)
            payload, end = message[end : end + length], end + length
        elif tag & 7 in _WIDTHS and tag >> 3:
            end += _WIDTHS[tag & 7]
        else:
            raise ValueError("unknown kind of field")
        if end > len(message) or not tag >> 3:
            raise ValueError("a field is cut short")
        yield tag >> 3, message[start:end], payload


def _decoded(message: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise ValueError("a number is cut short")


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encoded(value >> 7)
