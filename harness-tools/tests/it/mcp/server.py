"""An MCP server that misbehaves to order. Its argument is a JSON object of options.

It notes what it is sent, and the ids of its processes, in files of its working folder.
"""
import json
import os
import signal
import subprocess
import sys
import threading
import time

options = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
TOOLS = ["echo", "reply", "die", "hang", "big", "wedge", "progress", "refuse", "env", "raw", "flood", "pings"]
tools = options.get("tools", [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS])
asking = []
prompts = [
    {"name": "fix.it", "description": "Fixes", "arguments": [{"name": "file", "required": True}, {"name": "how"}]},
    {"name": "chat"},
]


def note(file, line):
    with open(file, "a") as notes:
        notes.write(f"{line}\n")


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments, request, send):
    if name == "reply" and "rounds" in arguments:
        state = request["params"].get("requestState", "")
        later = {"resultType": "input_required", "requestState": state + "x"}
        return later if len(state) < arguments["rounds"] else text(state)
    if name == "reply":
        return arguments
    if name == "ask" and options.get("modern"):
        question = {"method": "elicitation/create", "params": arguments}
        answers = request["params"].get("inputResponses")
        return text(json.dumps(answers["q"])) if answers else {"resultType": "input_required", "inputRequests": {"q": question}}
    if name == "ask":
        asking.append(lambda answer: send({"id": request["id"], "result": text(json.dumps(answer))}))
        send({"id": "q", "method": "elicitation/create", "params": arguments})
        return None
    if name == "die":
        print("out of cheese", os.environ.get("KEY", ""), file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        return None
    if name == "wedge":
        time.sleep(600)
    if name == "big":
        return text("x" * arguments["bytes"] + "the end")
    if name == "env":
        return text(os.environ.get(arguments["name"], "unset"))
    if name == "refuse":
        raise ValueError("no such key " + os.environ.get("KEY", ""))
    if name == "raw":
        return send(arguments["line"].replace("ID", str(request["id"])))
    if name == "progress":
        token = request["params"]["_meta"]["progressToken"]
        update = {"progressToken": token, "progress": 1, "total": 2, "message": "half way"}
        return send({"method": "notifications/progress", "params": update})
    if name == "flood":
        send("\n".join([arguments["line"]] * 7000))
    if name == "pings":
        send({"id": "p", "method": "ping"})
        send({"id": "s", "method": "roots/list"})
    return text(f"{name} {json.dumps(arguments, sort_keys=True)}")


def result(request, send):
    method, params = request["method"], request.get("params", {})
    if method in options.get("ignores", []):
        return None
    offers = {kind: {} for kind in options.get("offers", ["tools"])}
    if method == "initialize" and not options.get("modern"):
        about = {"serverInfo": {"name": "fake", "version": "1"}, "instructions": options.get("instructions")}
        return {"protocolVersion": "2025-06-18", "capabilities": offers, **about}
    if method == "server/discover" and options.get("modern"):
        cache = {"ttlMs": 0, "cacheScope": "private"}
        return {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": offers, **cache}
    if method == "ping":
        return {}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": options.get("cursor", str(start + 5))} if start + 5 < len(tools) else {}
        return {"tools": tools[start : start + 5], **more}
    if method == "tools/call":
        return call(params["name"], params["arguments"], request, send)
    if method == "prompts/list":
        return {"prompts": prompts}
    if method == "prompts/get":
        say = lambda role, words: {"role": role, "content": {"type": "text", "text": words}}
        if params["name"] == "chat":
            return {"messages": [say("user", "Hi"), say("assistant", "Hello")]}
        return {"messages": [say("user", options.get("says", json.dumps(params["arguments"], sort_keys=True)))]}
    if method == "resources/list":
        return {"resources": [{"uri": "memo://1", "name": "First"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": "a memo"}]}
    raise ValueError(f"no method {method}")


def handle(request, send):
    note("received", json.dumps(request))
    if request.get("id") == "q":
        asking.pop()(request.get("result", request.get("error")))
    if "id" in request and "method" in request:
        try:
            answer = result(request, send)
            if answer is not None:
                send({"id": request["id"], "result": answer})
                note("received", json.dumps("answered " + request["method"]))
        except ValueError as error:
            send({"id": request["id"], "error": {"code": -32601, "message": str(error)}})


def encode(message):
    return message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message})


def serve_stdio():
    print(options.get("banner", ""), end="", flush=True)
    if options.get("helper"):
        note("helper", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    if options.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while "after" in options and not os.path.exists(options["after"]):
        time.sleep(0.01)
    for line in sys.stdin:
        handle(json.loads(line), lambda message: print(encode(message), flush=True))
    note("received", "end of input")
    if options.get("stubborn"):
        time.sleep(600)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def begin(self, status, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def do_GET(self):
            self.begin(405)

        def do_DELETE(self):
            note("received", "end of session")
            self.begin(200)

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            key, session = self.headers["Authorization"], self.headers["Mcp-Session-Id"]
            note("keys", key)
            if self.path == "/moved":
                return self.begin(307, Location=options.get("location", "/mcp"))
            if key != options.get("key"):
                self.begin(401)
                return self.wfile.write(f"{key} is wrong for {self.path}".encode())
            if session and os.path.exists("forget"):
                self.begin(400, Content_Type="application/json")
                error = {"code": -32000, "message": "no such session"}
                return self.wfile.write(encode({"id": None, "error": error}).encode())
            if not session and os.path.exists("forget"):
                os.remove("forget")
            if "id" not in request or "method" not in request:
                handle(request, None)
                return self.begin(202)
            if options.get("json"):
                self.begin(200, Content_Type="application/json", Mcp_Session_Id="one")
                return handle(request, lambda message: self.wfile.write(encode(message).encode()))
            self.begin(200, Content_Type="text/event-stream", Mcp_Session_Id="one")
            handle(request, lambda message: self.wfile.write(f"id: 1\ndata: {encode(message)}\n\n".encode()))
            if request.get("params", {}).get("name") in ("ask", "hang", "raw"):
                time.sleep(600)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


note(options.get("pid", "pid"), os.getpid())
serve_http() if options.get("http") else serve_stdio()
