"""The label at the end of a `.xla` file.

jaxlib's file ends with a protobuf message. The label is one more field of that message, with a
number that XLA does not use, so jaxlib skips it. It is found from the end, with no native code.
"""

from tensorkiln.schema.manifest import ModuleLabel

_MAGIC = b"tensorkiln-label"
_SIZE_BYTES = 4
_FIELD_KEY = 100_000 << 3 | 2  # a field number, and the wire type of bytes


def label_field(label: ModuleLabel) -> bytes:
    text = label.model_dump_json(exclude_none=True).encode()
    return _field(text)


def _field(text: bytes) -> bytes:
    value = text + len(text).to_bytes(_SIZE_BYTES, "little") + _MAGIC
    return _varint(_FIELD_KEY) + _varint(len(value)) + value


def has_label(module: bytes) -> bool:
    return module.endswith(_MAGIC)


def read_label(module: bytes) -> ModuleLabel:
    return ModuleLabel.model_validate_json(_text_of(module))


def without_label(module: bytes) -> bytes:
    return module.removesuffix(_field(_text_of(module)))


def _text_of(module: bytes) -> bytes:
    end = len(module) - len(_MAGIC) - _SIZE_BYTES
    return module[end - int.from_bytes(module[end : end + _SIZE_BYTES], "little") : end]


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
