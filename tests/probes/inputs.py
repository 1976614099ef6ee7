"""Replies, calls and files, made as they are needed so that this process stays small."""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

Bytes = Iterable[bytes]
Call = tuple[str, Any]


def flood(size: int, unit: bytes = b"x") -> Iterator[bytes]:
    block = unit * max(1, 64 * KIB // len(unit))
    return repeat(block, max(1, size // len(block)))


def event(finish: str | None = None, **delta: Any) -> bytes:
    chunk = {"choices": [{"delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def reply(*calls: Call, text: str = "") -> Iterator[bytes]:
    for index, (name, given) in enumerate(calls):
        arguments = given if isinstance(given, str) else json.dumps(given)
        function = {"name": name, "arguments": arguments}
        yield event(tool_calls=[{"index": index, "id": f"c{index}", "function": function}])
    yield event("stop", content=text) + b"data: [DONE]\n\n"


def bash(command: str, **more: Any) -> Call:
    return "Bash", {"command": command, **more}


def png(width: int, height: int, rows: int) -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def read(path: str = "f", **more: Any) -> Call:
    return "Read", {"file_path": path, **more}


def grep(pattern: str = "x", **more: Any) -> Call:
    return "Grep", {"pattern": pattern, "output_mode": "content", **more}


def edit(path: str = "f", **more: Any) -> Call:
    return "Edit", {"file_path": path, "old_string": "x", "new_string": "y", **more}


def write(path: str, content: str = "x") -> Call:
    return "Write", {"file_path": path, "content": content}


def todos(number: int, length: int) -> Call:
    return "TodoWrite", {"todos": [{"content": "x" * length, "status": "pending"}] * number}


def nested(opening: str, middle: str, closing: str, depth: int) -> str:
    return opening * depth + middle + closing * depth


def front(line: str, body: str = "Text.") -> str:
    return f"---\n{line}\n---\n{body}"


def record(position: int, entry: str = '{"type":"lost"}') -> bytes:
    return f'{{"position":{position},"checkpoint":false,"entry":{entry}}}\n'.encode()


def tape(*requests: list[Any]) -> str:
    model = {"name": "m", "context_window": 9000, "cache_seconds": 1}
    exchanges = [{"request": request, "refusal": "no"} for request in requests]
    return json.dumps({"harness_tape": 1, "model": model, "masks": [], "exchanges": exchanges})


def patch(*operations: str) -> Call:
    """As a command, which is how every model may send one."""
    lines = ["apply_patch <<'EOF'", "*** Begin Patch", *operations, "*** End Patch", "EOF"]
    return bash("\n".join(lines))


def numbered(pattern: str, number: int) -> str:
    return "".join(pattern.replace("#N", str(n)) for n in range(number))


def notebook(output: Bytes) -> Iterator[bytes]:
    yield b'{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [{"cell_type": "code",'
    yield b'"metadata": {}, "source": "x", "outputs": [{"output_type": "stream", "text": "'
    yield from output
    yield b'"}]}]}'


def stream(content: Bytes, entries: str = "") -> bytes:
    """A compressed stream of a PDF."""
    packer = zlib.compressobj(1)
    data = b"".join(map(packer.compress, content)) + packer.flush()
    head = f"<</Length {len(data)}/Filter/FlateDecode{entries}>>stream\n"
    return head.encode() + data + b"\nendstream"


def pdf(drawing: Bytes, *more: bytes, pages: int = 1) -> Iterator[bytes]:
    """Each page has the same drawing. `more` are the objects from 4 on, and 4 is the form /X."""
    first = 4 + len(more)
    kids = " ".join(f"{first + n} 0 R" for n in range(pages))
    font = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"
    page = f"<</Type/Page/Parent 2 0 R/Contents 3 0 R/Resources<<{font}/XObject<</X 4 0 R>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/MediaBox[0 0 99 99]/Count {pages}/Kids[{kids}]>>".encode(),
        stream(drawing),
        *more,
        *[page.encode()] * pages,
    ]
    yield b"%PDF-1.5\n"
    at, table = 9, [f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"]
    for number, content in enumerate(objects, 1):
        whole = b"%d 0 obj\n%b\nendobj\n" % (number, content)
        table.append(f"{at:010} 00000 n \n")
        at += len(whole)
        yield whole
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{at}\n%%EOF"
    yield "".join([*table, trailer]).encode()


def rpc(method: str, number: int | None = None, **params: Any) -> bytes:
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    return json.dumps(message if number is None else message | {"id": number}).encode() + b"\n"
