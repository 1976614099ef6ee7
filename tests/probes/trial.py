"""Starts the command in a scratch folder, under a cap on its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

from .inputs import GIB, KIB, MIB, Bytes, Call, bash, reply
from .servers import response, serving

MEMORY_CAP = 2 * GIB
SECONDS_CAP = 300
SCRATCH = tempfile.TemporaryDirectory(dir="/dev/shm")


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

    def hollows(self, pattern: str, number: int, size: int, start: str = "") -> Self:
        for at in range(number):
            self.hollow(pattern.format(at), size, start)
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
        entry = {"command": sys.executable, "args": [os.path.abspath(sys.argv[0]), "--mcp", behaviour]}
        return self.put(".mcp.json", json.dumps({"mcpServers": {"s": entry}}))

    def git(self, *arguments: str) -> Self:
        who = ["-c", "user.name=probe", "-c", "user.email=probe@example.com"]
        alone = {"PATH": os.environ["PATH"], "HOME": str(self.root)}
        subprocess.run(["git", *who, *arguments], cwd=self.folder, env=alone, check=True)
        return self

    def commit(self, message: str = "Start") -> Self:
        self.git("init", "-q").git("add", "-A")
        return self.git("commit", "-q", "--allow-empty", "-m", message)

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

        def model(_: str, request: bytes) -> Bytes:
            if b'"file_data"' in request:
                return response([b'{"error": {"message": "Send the text of the PDF."}}'], 400)
            heard[0] = request
            return response(next(script, reply(text="Done.")), status)

        with serving(model) as url:
            usual = ["-p", prompt, "--trust", "--context-window=1000000", *flags]
            printed = self.command(*usual, *([] if undo else ["--no-undo"]), stdin=stdin, url=f"{url}/v1")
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


@dataclass
class Probe:
    name: str
    act: Callable[[Trial], str]
    says: str
    """A regular expression that must be found in what was printed and heard."""
    most: int = 40_000
    """The characters that those may take."""
