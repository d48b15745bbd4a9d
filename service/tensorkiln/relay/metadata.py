"""The metadata section: a flattened object graph in JSON, which `meta[KEY][N]` points into."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tensorkiln.relay import blobs
from tensorkiln.relay.errors import ParseError, Span
from tensorkiln.relay.syntax import Constant, MetaRef, Record

CONSTANT_KEY = "relay.Constant"

_BLANK = re.compile(r"\s*")
_DEVICE_FIELDS = ("device_type_int", "device_type", "virtual_device_id")
# Records whose integers are objects, and so are stored as node indices.
_BOXED = re.compile(r"relay\.attrs\.(Stack|Take|Repeat|Reverse|Gather|GatherND|Scatter\w*)Attrs")


class Metadata:
    """Reads a section. Objects are decoded when first referred to."""

    def __init__(self, text: str, offset: int, file: str) -> None:
        start = _after_blank(text, offset)
        try:
            graph, end = json.JSONDecoder().raw_decode(text, start)
            if _after_blank(text, end) != len(text):
                raise json.JSONDecodeError("text follows it", text, _after_blank(text, end))
        except json.JSONDecodeError as error:
            raise ParseError(
                f"the metadata is truncated, or is not JSON: {error.msg}",
                Span(file, error.lineno, error.colno),
            ) from None
        except (RecursionError, ValueError):
            graph = None
        with _reading("the metadata", Span(file, text.count("\n", 0, offset) + 1, 1)):
            self._nodes, self._blobs = graph["nodes"], graph.get("b64ndarrays", [])
            self._tensors: dict[int, Constant] = {}
            root = _entry(self._nodes, graph["root"])
            data = root.get("data", [])
            keys = root["keys"] if "keys" in root else map(self._value, data[::2])
            self._tables = dict(zip(keys, data if "keys" in root else data[1::2], strict=True))
            release = re.match(r"(\d+)\.(\d+)", graph.get("attrs", {}).get("tvm_version", ""))
            self.release = (int(release[1]), int(release[2])) if release else None

    def resolve(self, reference: MetaRef) -> object:
        with _reading(str(reference), reference.span):
            value = self._value(self._find(reference))
        if isinstance(value, Constant):
            return replace(value, span=reference.span)
        return reference if value is None else value

    def attributes(self, reference: MetaRef, kinds: Mapping[str, object]) -> dict[str, object]:
        """An attribute record's fields. `kinds` tells plain numbers from node indices."""
        with _reading(str(reference), reference.span):
            node = _entry(self._nodes, self._find(reference))
            plain = (bool, float) if _BOXED.fullmatch(node["type_key"]) else (bool, float, int)
            return {
                name: self._value(int(text))
                if text.isdecimal() and kinds[name] not in plain
                else json.loads(text)
                if kinds[name] in plain
                else text
                for name, text in node.get("attrs", {}).items()
                if name in kinds
            }

    def _find(self, reference: MetaRef) -> Any:
        table = self._tables.get(reference.key)
        entries = [] if table is None else _entry(self._nodes, table).get("data", [])
        if reference.index >= len(entries):
            raise ParseError(
                f"{reference} is not in the metadata, which has {len(entries)} of that kind",
                reference.span,
            )
        return entries[reference.index]

    def _value(self, index: int, is_item: bool = False) -> object:
        node = _entry(self._nodes, index)
        fields = node.get("attrs", {})
        match node["type_key"]:
            case "":
                return None
            case "Array" if not is_item:
                return tuple(self._value(item, True) for item in node.get("data", []))
            case "runtime.String":
                return node.get("repr_str") or base64.b64decode(node.get("repr_b64", "")).decode()
            case "IntImm":
                return int(fields["value"])
            case "runtime.BoxInt":
                return int(node["repr_str"])
            case "FloatImm":
                return float(fields["value"])
            case "tir.Any" | "Any" | "tir.SizeVar" | "tir.Var":
                return Record("tir.Any", {})
            case "relay.Constant":
                return self._tensor(int(fields["data"]))
        return Record(node["type_key"], {k: fields[k] for k in _DEVICE_FIELDS if k in fields})

    def _tensor(self, index: int) -> Constant:
        if index not in self._tensors:
            text = _entry(self._blobs, index)
            try:
                self._tensors[index] = blobs.decode(text)
            except ValueError as error:
                raise ValueError(f"tensor {index} of the metadata {error}") from None
            self._blobs[index] = None  # so that no tensor is held both as text and as bytes
        return self._tensors[index]


class MetadataWriter:
    """Collects what the text cannot spell. References with no value keep their numbers."""

    def __init__(self, unresolved: list[MetaRef]) -> None:
        self._nodes: list[dict[str, object]] = [{"type_key": ""}]
        self._blobs: list[str] = []
        self._tables: dict[str, list[int]] = {}
        self._known: dict[object, str] = {}
        self._reserved: dict[str, int] = {}
        for reference in unresolved:
            key = reference.key
            self._reserved[key] = max(self._reserved.get(key, 0), reference.index + 1)

    def refer(self, value: Constant | Record) -> str:
        identity = id(value.data) if isinstance(value, Constant) else repr(value)
        if identity not in self._known:
            if isinstance(value, Constant):
                key = CONSTANT_KEY
                fields = {"_checked_type_": "0", "data": str(len(self._blobs)), "span": "0"}
                self._blobs.append(blobs.encode(value))
            else:
                key, fields = value.type_key, dict(value.fields)
            table = self._table(key)
            self._known[identity] = f"meta[{key}][{len(table)}]"
            table.append(self._add(type_key=key, attrs=fields))
        return self._known[identity]

    def section(self) -> str:
        if not self._tables:
            return ""
        keys = sorted({*self._tables, *self._reserved})
        arrays = [self._add(type_key="Array", data=self._table(key)) for key in keys]
        root = self._add(type_key="Map", keys=keys, data=arrays)
        graph = {"root": root, "nodes": self._nodes, "b64ndarrays": self._blobs}
        return f"\n#[metadata]\n{json.dumps(graph)}\n"

    def _table(self, key: str) -> list[int]:
        if key not in self._tables:
            self._tables[key] = [0] * self._reserved.get(key, 0)
        return self._tables[key]

    def _add(self, **node: object) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1


def no_value(reference: MetaRef) -> tuple[str, Span | None, str]:
    """The message, place and help for a reference that a program needs and its text lacks."""
    return (
        f"{reference} has no value, because the text has no #[metadata] section for it",
        reference.span,
        "print the module with astext(show_meta_data=True), or make the constant a parameter",
    )


def _after_blank(text: str, offset: int) -> int:
    blank = _BLANK.match(text, offset)
    assert blank
    return blank.end()


def _entry(table: Any, index: int) -> Any:
    if not 0 <= index < len(table):
        raise ValueError(f"index {index} is outside a metadata table of {len(table)} entries")
    return table[index]


@contextmanager
def _reading(what: str, span: Span | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ParseError(f"cannot read {what}: {error}", span) from None
    except (KeyError, TypeError, AttributeError) as error:
        lacking = f"has no field {error}" if isinstance(error, KeyError) else "has the wrong form"
        raise ParseError(f"cannot read {what}: a metadata object {lacking}", span) from None
