"""The servers that the command talks to, on loopback or on its standard streams."""

import base64
import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count
from typing import Any

from .inputs import KIB, MIB, Bytes, flood, pdf, png

Site = Callable[[str, bytes], Bytes]
"""Gives the whole response for a path and a request's body."""


def response(body: Bytes = (), status: int = 200, **headers: str) -> Bytes:
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return chain([f"HTTP/1.0 {status} X\r\n{lines}\r\n".encode()], body)


@contextmanager
def serving(site: Site) -> Iterator[str]:
    """Gives the site's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with suppress(ConnectionError):
                self.wfile.writelines(site(self.path, body))

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serve_mcp(behaviour: str) -> None:
    """An MCP server that oversteps one limit."""
    tool: dict[str, Any] = {"name": "t", "inputSchema": {"type": "object"}}
    pages = count()
    for line in sys.stdin:
        request = json.loads(line)
        result: dict[str, Any] = {"tools": [tool]}
        match request["method"], behaviour:
            case _ if "id" not in request:
                continue
            case "initialize", _:
                version, info = request["params"]["protocolVersion"], {"name": "s", "version": "1"}
                result = {"protocolVersion": version, "capabilities": {"tools": {}}}
                result |= {"serverInfo": info, "instructions": "x" * 40_000}
            case "tools/list", "items":
                result = {"tools": [tool | {"name": f"t{n}"} for n in range(100_000)]}
            case "tools/list", "pages":
                page = str(next(pages))
                large = tool | {"name": page, "description": "x" * MIB}
                result = {"tools": [large], "nextCursor": page if page != "160" else None}
            case "tools/list", "schema":
                tool["inputSchema"]["description"] = "x" * 2560 * KIB
            case "tools/list", _:
                pass
            case "tools/call", "line":
                sys.stdout.buffer.writelines(flood(160 * MIB))
            case "tools/call", "images":
                data = base64.b64encode(png(1, 1, 1)).decode()
                result = {"content": [{"type": "image", "mimeType": "image/png", "data": data}] * 200}
            case "tools/call", "documents":
                data = base64.b64encode(b"".join(pdf([b"BT /F 9 Tf (x) Tj ET"]))).decode()
                file = {"uri": "file:///f.pdf", "mimeType": "application/pdf", "blob": data}
                result = {"content": [{"type": "resource", "resource": file}] * 50}
            case "tools/call", "again":
                result = {"resultType": "input_required", "requestState": str(next(pages))}
            case "tools/call", _:
                if behaviour == "flood":
                    print('{"jsonrpc": "2.0", "method": "notifications/x"}\n' * 50_000, end="")
                result = {"content": [{"type": "text", "text": "x" * 10_000_000 * (behaviour == "long")}]}
            case _:
                error = {"code": -32601, "message": "not offered"}
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
                continue
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
