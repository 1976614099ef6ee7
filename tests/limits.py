#!/usr/bin/env python3
"""Tries the limits in docs/reference/limits.md at ten times their size, with 2 GiB of memory.

Usage: tests/limits.py HARNESS [WORD...]

Each probe starts the command HARNESS in a scratch folder, against a model on loopback, and prints
a line with its time and peak memory, which Linux never gives as less than this script's own.
With words, only the probes whose names have one are run. Linux only.
"""

import base64
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any, Self

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MEMORY_CAP = 2 * GIB
SECONDS_CAP = 300
SCRATCH = tempfile.TemporaryDirectory(dir="/dev/shm")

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


@cache
def forest() -> Path:
    """A folder of just over a million empty files, which the probes share."""
    root = Path(SCRATCH.name, "forest")
    for number in range(1001):
        (root / str(number)).mkdir(parents=True)
        for name in range(1000):
            os.mknod(f"{root}/{number}/{name}")
    return root


class Trial:
    """One probe's folders and model. A run gives what it printed and what the model last heard."""

    def __init__(self, program: str, root: Path) -> None:
        self.program, self.root, self.folder = program, root, root / "project"
        self.folder.mkdir()
        self.seconds, self.peak_mib = 0.0, 0

    def put(self, name: str, content: str | Bytes) -> Self:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines([content.encode()] if isinstance(content, str) else content)
        return self

    def hollow(self, name: str, size: int, start: str = "") -> Self:
        os.truncate(self.put(name, start).folder / name, size)
        return self

    def many(self, pattern: str, number: int, content: str = "x") -> Self:
        for at in range(number):
            self.put(pattern.format(at), content.replace("NEXT", str(at + 1)))
        return self

    def links(self, number: int, target: str) -> Self:
        for at in range(number):
            (self.folder / f"l{at}").symlink_to(target.format(at + 1))
        return self

    def in_forest(self) -> Self:
        self.folder = forest()
        return self

    def settings(self, **settings: Any) -> Self:
        return self.put(".harness/settings.json", json.dumps(settings))

    def hook(self, name: str, command: str, times: int = 1, **more: Any) -> Self:
        hooks = [{"type": "command", "command": f"{command} #{n}", **more} for n in range(times)]
        return self.settings(hooks={name: [{"hooks": hooks}]})

    def mcp(self, behaviour: str) -> Self:
        entry = {"command": sys.executable, "args": [os.path.abspath(__file__), "--mcp", behaviour]}
        return self.put(".mcp.json", json.dumps({"mcpServers": {"s": entry}}))

    def task(self, name: str = "t") -> Self:
        return self.put(f"{name}/task.json", '{"check": "false"}').put(f"{name}/prompt.md", "Go.")

    def log(self, change: Callable[[bytes], Bytes]) -> Self:
        """Makes the session `s`, and rewrites its file."""
        self.run("--session-id", "s")
        (path,) = self.root.glob("state/**/s.jsonl")
        return self.put(str(path), change(path.read_bytes()))

    def command(self, *arguments: str, stdin: str = os.devnull, url: str = "") -> str:
        home = {"HOME": str(self.root), "HARNESS_HOME": str(self.root / "state")}
        model = {"HARNESS_MODEL": "openai-chat/probe", "HARNESS_BASE_URL": url} if url else {}
        caps = ["prlimit", f"--data={MEMORY_CAP}", "--core=0", "timeout", "-k1", str(SECONDS_CAP)]
        started = time.monotonic()
        with (self.folder / stdin).open("rb") as given, (self.root / "out").open("w+b") as out:
            child = subprocess.Popen(
                [*caps, self.program, *arguments],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], **home, **model},
                stdin=given,
                stdout=out,
                stderr=out,
            )
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            printed = out.read(4 * MIB).decode(errors="replace")
        self.seconds, self.peak_mib = time.monotonic() - started, usage.ru_maxrss // KIB
        if child.returncode not in range(4) or "panicked" in printed:
            raise ChildProcessError(f"exit status {child.returncode}: {printed[-300:]!r}")
        return printed

    def run(
        self,
        *flags: str,
        replies: Iterable[Bytes] = (),
        prompt: str = "Go.",
        status: int = 200,
        stdin: str = os.devnull,
        undo: bool = False,
    ) -> str:
        script, heard = iter(replies), [b'{"messages": []}']

        class Model(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                heard[0] = self.rfile.read(int(self.headers["content-length"]))
                with suppress(ConnectionError):
                    self.wfile.write(f"HTTP/1.0 {status} X\r\n\r\n".encode())
                    self.wfile.writelines(next(script, reply(text="Done.")))

        with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                usual = ["-p", prompt, "--trust", "--context-window=1000000", *flags]
                url = f"http://127.0.0.1:{server.server_port}/v1"
                printed = self.command(*usual, *([] if undo else ["--no-undo"]), stdin=stdin, url=url)
            finally:
                server.shutdown()
        told = [m for m in json.loads(heard[0])["messages"] if m["role"] in ("user", "tool")]
        return "\n".join([printed, *(str(message["content"]) for message in told)])

    def call(self, *calls: Call, flags: Iterable[str] = (), undo: bool = False) -> str:
        mode = "--permission-mode=bypassPermissions"
        return self.run(mode, *flags, replies=[reply(*calls)], undo=undo)

    def stream(self, *parts: Bytes, status: int = 200) -> str:
        return self.run(replies=[chain(*parts)], status=status)

    def judge(self, line: str) -> str:
        """Every line that is given here would be harmless if it ran."""
        rules = ["--allowedTools=Bash(echo *)", "--disallowedTools=Read(secret)"]
        return self.run(*rules, replies=[reply(bash(line))])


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
            case "tools/call", _:
                if behaviour == "flood":
                    print('{"jsonrpc": "2.0", "method": "notifications/x"}\n' * 50_000, end="")
                result = {"content": [{"type": "text", "text": "x" * 10_000_000 * (behaviour == "long")}]}
            case _:
                error = {"code": -32601, "message": "not offered"}
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
                continue
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


@dataclass
class Probe:
    name: str
    act: Callable[[Trial], str]
    says: str
    """A regular expression that must be found in what was printed and heard."""
    most: int = 40_000
    """The characters that those may take."""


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


AGENT: Call = "Agent", {"description": "d", "prompt": "Go.", "subagent_type": "general-purpose"}
MCP: Call = "mcp__s__t", {}
RESUME = "--resume", "s"
RULE, COMMAND = ".claude/rules/r.md", ".claude/commands/c.md"
DEEP_GLOB = nested("{a,", "b", "}", 25_000)
UNCHECKED = "cannot be checked|not known beforehand"

# fmt: off
PROBES = [
    Probe("run: turns", lambda t: t.run(replies=(reply(read(f"f{n}")) for n in range(500))), "limit on turns, 50"),
    Probe("run: repeats", lambda t: t.run(replies=(reply(read()) for _ in range(70))), "stalled|repeat"),
    Probe("run: bad replies", lambda t: t.run(replies=(reply() for _ in range(30))), "empty"),
    Probe("run: send-backs, feedback", lambda t: t.run("--verify=seq 16000; false"), "stopped 9 times", 80_000),
    Probe("run: parallel calls", lambda t: t.many("{}", 160).call(*(read(str(n)) for n in range(160))), r"(1\tx\s*){160}"),
    Probe("run: subagents", lambda t: t.call(*[AGENT] * 320), "32 subagents", 100_000),
    Probe("run: subagents' depth", lambda t: t.run("--output-format=stream-json", replies=(reply(AGENT) for _ in range(20))), "deep|no tool"),
    Probe("run: nesting of arguments", lambda t: t.call(("Read", nested('{"a":', "1", "}", 640))), "nest|recursion"),
    Probe("run: words of a tool search", lambda t: t.mcp("pages").call(("ToolSearch", {"query": " ".join(map(str, range(320)))})), "mcp__s__"),
    Probe("run: session's id", lambda t: t.run("--session-id", "x" * 1280), "128"),
    Probe("run: prompt", lambda t: t.put("f", flood(160 * MIB)).run(prompt="-", stdin="f"), "over 16 MiB"),
    Probe("run: window", lambda t: t.put("f", flood(15 * MIB, b"a, ")).run("--output-format=json", prompt="-", stdin="f"), "window"),
    Probe("settings: size", lambda t: t.hollow(".harness/settings.json", 40 * MIB).run(), "4 MiB"),
    Probe("settings: nesting", lambda t: t.put(".harness/settings.json", nested('{"a":', "1", "}", 100_000)).run(), "not JSON"),
    Probe("settings: nesting of a matcher", lambda t: t.settings(hooks={"Stop": [{"matcher": nested("(", "a", ")", 100_000), "hooks": []}]}).run(), "matcher", 300_000),
    Probe("settings: nesting of a glob", lambda t: t.settings(permissions={"deny": [f"Read({DEEP_GLOB})"]}).run(), "path pattern", 200_000),

    Probe("provider: event", lambda t: t.stream([b"data: "], flood(320 * MIB)), "32 MiB"),
    Probe("provider: whole reply", lambda t: t.stream([b'{"a":"'], flood(320 * MIB)), "32 MiB"),
    Probe("provider: stream", lambda t: t.stream(flood(5 * GIB, b":" * 4000 + b"\n")), "512 MiB"),
    Probe("provider: stream of text", lambda t: t.stream(flood(5 * GIB, event(content="x" * MIB))), "MiB"),
    Probe("provider: stream of data", lambda t: t.stream(flood(5 * GIB, event(reasoning_details=[{"data": [{"a": 0}] * 9000}]))), "MiB"),
    Probe("provider: blocks", lambda t: t.call(*[read()] * 100_000), "10000 blocks"),
    Probe("provider: error's body", lambda t: t.stream(flood(640 * KIB), status=400), "xxx", 1000),

    Probe("Read: page", lambda t: t.put("f", flood(280_000, b"x" * 999 + b"\n")).call(read()), "offset=2"),
    Probe("Read: lines", lambda t: t.put("f", "x\n" * 20_000).call(read()), "offset=2001"),
    Probe("Read: line", lambda t: t.put("f", "x" * 20_000).call(read()), "line cut: 18000"),
    Probe("Read: image file", lambda t: t.put("f", chain([png(1, 1, 1)], flood(640 * MIB))).call(read()), "64 MiB"),
    Probe("Read: image's side", lambda t: t.put("f", [png(20_000, 200, 200)]).call(read()), "scaled to 2000x20"),
    Probe("Read: image decoded", lambda t: t.put("f", [png(73_300, 73_300, 1)]).call(read()), "too large"),
    Probe("Read: symlinks", lambda t: t.links(400, "l{}").call(read("l0")), "(?i)too many"),
    Probe("Edit: file", lambda t: t.hollow("f", 640 * MIB).call(edit()), "64 MiB"),
    Probe("Edit: places", lambda t: t.put("f", "x" * 10_000_000).call(edit(replace_all=True)), "too often"),
    Probe("Glob: results", lambda t: t.many("{}", 2500).call(("Glob", {"pattern": "*"})), "offset=250"),
    Probe("Glob: length", lambda t: t.call(("Glob", {"pattern": "?*" * 500_000})), "usable glob"),
    Probe("Glob: nesting", lambda t: t.call(("Glob", {"pattern": DEEP_GLOB})), "usable glob"),
    Probe("Glob: files, just past", lambda t: t.in_forest().call(("Glob", {"pattern": "*"})), "over 1000000"),
    Probe("Grep: line shown", lambda t: t.put("f", "x" * 5000).call(grep()), "cut", 2000),
    Probe("Grep: context", lambda t: t.put("f", "\n" * 5000 + "x").call(grep(context=5000)), "f-4501-", 8000),
    Probe("Grep: line searched", lambda t: t.put("f", flood(640 * MIB)).call(grep()), "could not be searched"),
    Probe("Grep: multiline", lambda t: t.put("f", flood(640 * MIB, b"x\n")).call(grep(r"x\nx", multiline=True)), "could not be searched"),
    Probe("Grep: nesting", lambda t: t.call(grep(nested("(", "a", ")", 100_000))), "bad pattern"),
    Probe("Bash: command", lambda t: t.call(bash("echo " + "x" * 1280 * KIB)), "128 KiB|131072"),
    Probe("Bash: output", lambda t: t.call(bash(f"yes | head -c {2560 * KIB}")), "ReadResult"),
    Probe("Bash: jobs", lambda t: t.call(*[bash("sleep 100", run_in_background=True)] * 320), "32 jobs", 100_000),
    Probe("TodoWrite: items", lambda t: t.call(todos(2000, 1)), "200"),
    Probe("TodoWrite: item", lambda t: t.call(todos(1, 20_000)), "2000"),
    Probe("protect: files", lambda t: t.in_forest().run("--protect=**"), "100000"),

    Probe("rules: line", lambda t: t.judge("echo " + "x" * 1280 * KIB), "131072 bytes"),
    Probe("rules: rule", lambda t: t.settings(permissions={"deny": [f"Bash({'x' * 1280 * KIB})"]}).run(), "131072 bytes"),
    Probe("rules: commands", lambda t: t.judge("echo;" * 10_000), "1000 commands"),
    Probe("rules: nesting", lambda t: t.judge(nested("echo $(", "echo", ")", 160)), "16 levels"),
    Probe("rules: nesting, a whole line", lambda t: t.judge(nested('echo "$(', "echo", ')"', 12_000)), UNCHECKED),
    Probe("rules: folders", lambda t: t.judge("".join(f"cd d{n}; " for n in range(160)) + "cat f"), UNCHECKED),
    Probe("rules: braces", lambda t: t.judge("cat {" + "f," * 640 + "f}"), UNCHECKED),
    Probe("rules: matches", lambda t: t.many("{}", 20_000).judge("cat *"), UNCHECKED),
    Probe("rules: symlinks", lambda t: t.links(20_000, "{}").judge("grep -R x ."), UNCHECKED),
    Probe("rules: entries, twice", lambda t: t.in_forest().judge("grep -r x ."), UNCHECKED),

    Probe("hooks: output, message", lambda t: t.hook("UserPromptSubmit", f"yes | head -c {40 * MIB}").run(), "y\ny", 12_000),
    Probe("hooks: background", lambda t: t.hook("UserPromptSubmit", "sleep 5", 640, **{"async": True}).run(), "64", 200_000),
    Probe("hooks: script", lambda t: t.hollow("h.sh", 10 * GIB).hook("Stop", "true ./h.sh; ./h.sh").command("trust"), "h.sh"),
    Probe("guards: output", lambda t: t.settings(guards={"checkOnStop": "seq 9000; false"}).call(write("a.py")), "9000", 36_000),
    Probe("guards: file, marks", lambda t: t.settings(guards={"recommended": True}).put("a.py", chain([b"x\n"], flood(40 * MIB, b"breakpoint()\n"))).call(edit("a.py")), "Edited"),

    Probe("knowledge: file", lambda t: t.put("AGENTS.md", flood(1280 * KIB, b"x ")).run(), "first 128 KiB", 140_000),
    Probe("knowledge: all files", lambda t: t.many(".claude/rules/{}.md", 26, "NEXT " + "x" * 100 * KIB).run(), "256 KiB", 270_000),
    Probe("knowledge: imports", lambda t: t.put("AGENTS.md", "@0.md").many("{}.md", 40, "@NEXT.md").run(), "too deep"),
    Probe("knowledge: entries, menu", lambda t: t.many(".claude/commands/{}.md", 50_000).run(), "first 5000"),
    Probe("knowledge: depth", lambda t: t.put(".claude/rules/" + "d/" * 80 + "r.md", "x" * 9000).run(), "Done", 2000),
    Probe("knowledge: description", lambda t: t.put(COMMAND, front("description: " + "x" * 10_240)).run(), "x…", 3000),
    Probe("knowledge: attachments", lambda t: t.many("f{}", 200).put(COMMAND, " ".join(f"@f{n}" for n in range(200))).run(prompt="/c"), "only 20"),
    Probe("knowledge: arguments", lambda t: t.put(COMMAND, "$ARGUMENTS" * 13_000).put("f", "/c " + "x" * MIB).run(prompt="-", stdin="f"), "did not start"),
    Probe("knowledge: arguments in a command", lambda t: t.put(COMMAND, "!`echo " + "$0 " * 40_000 + "`").run(prompt="/c x"), "did not start", 200_000),
    Probe("knowledge: warnings", lambda t: t.many(".claude/agents/{}.md", 1000).run(), "more files have problems"),
    Probe("knowledge: warnings of globs", lambda t: t.put(RULE, front("paths:" + "".join(f"\n- a{n}[" for n in range(1000)))).run(), "more files have problems"),
    Probe("knowledge: nesting of YAML", lambda t: t.put(RULE, front("description: " + nested("[", "", "]", 60_000))).run(), "Done"),
    Probe("knowledge: nesting of a glob", lambda t: t.put(RULE, front("paths: " + DEEP_GLOB)).put("f", "x").call(read()), "matches nothing"),
    Probe("memory: lines", lambda t: t.put(".claude/memory/MEMORY.md", "- x\n" * 2000).run(), "- x", 3000),
    Probe("memory: bytes", lambda t: t.put(".claude/memory/MEMORY.md", ("x" * 2500 + "\n") * 100).run(), "xxx", 28_000),
    Probe("memory: note", lambda t: t.call(("Memory", {"note": "x" * 10_000})), "1000 characters"),

    Probe("undo: file", lambda t: t.hollow("f", 320 * MIB).call(bash("echo >f"), undo=True), "Done"),
    Probe("undo: entries, twice", lambda t: t.in_forest().call(bash(">f"), undo=True), "too large to snapshot"),
    Probe("undo: depth", lambda t: t.put("d/" * 500 + "f", "x").call(bash(">f"), undo=True), "Done"),

    Probe("store: record", lambda t: t.log(lambda log: chain([log, b'{"a":"'], flood(2560 * MIB))).run(*RESUME), "damaged"),
    Probe("store: first line", lambda t: t.log(lambda log: chain(flood(10 * MIB), [log])).run(*RESUME), "first line is lost"),
    Probe("store: damaged places", lambda t: t.log(lambda log: [log, *(record(2 * n) for n in range(50, 1050))]).run(*RESUME), "900 more places"),
    Probe("store: a fork's lost records", lambda t: t.log(lambda log: [log, record(10**12)]).run(*RESUME, "--fork-session"), "damaged"),
    Probe("tape: file", lambda t: t.hollow("f", 2560 * MIB).command("-p", "Go.", "--replay=f"), "256 MiB"),
    Probe("tape: parts", lambda t: t.put("f", tape([{"user": "x"}] * 4000, *[[{"again": [1, 4000]}]] * 10_000)).command("-p", "Go.", "--replay=f"), "4000000 parts"),

    Probe("MCP: line", lambda t: t.mcp("line").call(MCP), "over 16 MiB"),
    Probe("MCP: items", lambda t: t.mcp("items").run(), "10000 items"),
    Probe("MCP: list", lambda t: t.mcp("pages").run(), "16 MiB"),
    Probe("MCP: schema", lambda t: t.mcp("schema").run(), "left out"),
    Probe("MCP: instructions", lambda t: t.mcp("").call(MCP), "xxx", 6000),
    Probe("MCP: long result", lambda t: t.mcp("long").call(MCP), "ReadResult"),
    Probe("MCP: images", lambda t: t.mcp("images").call(MCP), "first 20"),
    Probe("MCP: flood", lambda t: t.mcp("flood").call(MCP), "read slowly"),

    Probe("eval: tasks", lambda t: t.many("{}/task.json", 100_000).command("eval", ".", "--validate"), "10000 tasks"),
    Probe("eval: prompt", lambda t: t.task().hollow("t/prompt.md", 40 * MIB).command("eval", "t", "--validate"), "4 MiB"),
    Probe("eval: bytes", lambda t: t.task().hollow("t/files/f", 10 * GIB).command("eval", "t", "--validate"), "1 GiB"),
    Probe("eval: files", lambda t: t.task().command("eval", "t", "--validate", f"--include={forest()}"), "100000 files"),
    Probe("eval: baseline", lambda t: t.task().hollow("f", 2560 * MIB).command("eval", "t", "--baseline=f"), "256 MiB"),
    Probe("eval: attempts", lambda t: t.task().command("eval", "t", "--validate", "--attempts=10000"), "1000"),
    Probe("eval: jobs", lambda t: t.task().command("eval", "t", "--validate", "--jobs=2560"), "256"),
    Probe("init: manifest", lambda t: t.hollow("package.json", 10 * MIB).command("init"), "AGENTS.md"),
]
# fmt: on


def problem_of(probe: Probe, trial: Trial) -> str:
    try:
        seen = probe.act(trial)
    except ChildProcessError as error:
        return str(error)
    if not re.search(probe.says, seen):
        return f"lacks {probe.says!r}: {seen[:400]!r} ... {seen[-400:]!r}"
    return f"{len(seen)} characters: {seen[:400]!r}" if len(seen) > probe.most else ""


def main(program: str, *words: str) -> int:
    failures = 0
    for probe in PROBES:
        if words and not any(word in probe.name for word in words):
            continue
        trial = Trial(os.path.abspath(program), Path(tempfile.mkdtemp(dir=SCRATCH.name)))
        problem = problem_of(probe, trial)
        shutil.rmtree(trial.root)
        failures += bool(problem)
        figures = f"{trial.seconds:6.1f} s {trial.peak_mib:5} MiB"
        print(f"{'FAIL' if problem else 'ok':4} {figures}  {probe.name}  {problem}".rstrip(), flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    with SCRATCH:
        match sys.argv[1:]:
            case ["--mcp", behaviour]:
                serve_mcp(behaviour)
            case [program, *words]:
                sys.exit(main(program, *words))
            case _:
                sys.exit(__doc__)
