"""An MCP server behind OAuth, with its own authorization server, on loopback.

It prints its port, and notes each grant in the file `grants`. The file `options` in its working
folder, a JSON object, is read at every request. A refresh token works once. Given a URL as its
argument, it is a browser instead.
"""

import base64
import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

codes: dict[str, dict[str, str]] = {}
scopes: dict[str, str] = {}
spent: set[str] = set()


def option(name: str, default: Any = None) -> Any:
    file = Path("options")
    return (json.loads(file.read_text()) if file.exists() else {}).get(name, default)


class Handler(BaseHTTPRequestHandler):
    @property
    def base(self) -> str:
        return f"http://{self.headers['Host']}"

    def reply(self, status: int, body: object = None, **headers: str) -> None:
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.reply(200, {"resource": self.base, "authorization_servers": [self.base]})
        elif url.path == "/.well-known/oauth-authorization-server":
            names = {"authorization": "authorize", "token": "token", "registration": "register"}
            about = {f"{name}_endpoint": f"{self.base}/{path}" for name, path in names.items()}
            self.reply(200, {"issuer": self.base, **about, **option("metadata", {})})
        elif url.path == "/authorize":
            code = f"code-{len(codes)}"
            codes[code] = query
            back = {"state": query["state"], "code": code, **option("back", {})}
            self.reply(302, Location=f"{query['redirect_uri']}?{urlencode(back)}")
        else:
            self.reply(405)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/register":
            self.reply(201, {**json.loads(body), "client_id": "id", "client_secret": "secret-of-client"})
        elif self.path == "/token":
            self.grant(dict(parse_qsl(body)))
        else:
            self.serve(json.loads(body))

    def grant(self, form: dict[str, str]) -> None:
        kind, scope = form["grant_type"], None
        with open("grants", "a") as grants:
            grants.write(f"{kind}\n")
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"id:secret-of-client").decode():
            return self.reply(401, {"error": "invalid_client"})
        if form["resource"] != self.base:
            return self.reply(400, {"error": "invalid_target"})
        if kind == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            asked = codes[form["code"]]
            if asked["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("="):
                scope = asked["scope"]
        elif form["refresh_token"] not in spent and not option("revoked"):
            spent.add(form["refresh_token"])
            scope = scopes[form["refresh_token"].replace("refresh", "access")]
        if scope is None:
            return self.reply(400, {"error": "invalid_grant"})
        number = len(scopes)
        scopes[f"secret-access-{number}"] = scope
        tokens = {f"{name}_token": f"secret-{name}-{number}" for name in ("access", "refresh")}
        self.reply(200, {**tokens, "token_type": "Bearer", "expires_in": option("life", 3600)})

    def serve(self, request: dict[str, Any]) -> None:
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        pointer = f'Bearer resource_metadata="{self.base}/.well-known/oauth-protected-resource"'
        if (token not in scopes or token in option("refused", [])) and token != option("taken"):
            return self.reply(401, WWW_Authenticate=f'{pointer}, scope="read"')
        if request.get("params", {}).get("name") == "write" and "write" not in scopes[token]:
            return self.reply(403, WWW_Authenticate=f'{pointer}, error="insufficient_scope", scope="write"')
        if "id" not in request:
            return self.reply(202)
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "guarded", "version": "1"}}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", **about},
            "tools/list": {"tools": [{"name": name, "inputSchema": {}} for name in ("read", "write")]},
            "tools/call": {"content": [{"type": "text", "text": f"{token} may {scopes.get(token)}"}]},
        }
        self.reply(200, {"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})})


if len(sys.argv) > 1:
    print(build_opener(ProxyHandler({})).open(sys.argv[1]).read().decode())
else:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
