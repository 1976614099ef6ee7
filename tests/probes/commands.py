"""The limits of the commands other than a run: eval, init, review, sweep, complete and acp."""

import json
from itertools import chain

from .inputs import GIB, KIB, MIB, Bytes, flood, nested, numbered, reply, rpc
from .servers import response, serving
from .trial import Probe, Trial, forest

FUNCTION = "def function_#N(a):\n    return a + #N\n"
DEEP_CODE = "x = " + nested("(\n", "1", ")\n", 100_000)
INITIALIZE = rpc("initialize", 0, protocolVersion=1, capabilities={})


def answered(trial: Trial, text: str, *arguments: str, stdin: str = "/dev/null") -> str:
    """With a model that always says `text`."""
    with serving(lambda *_: response(reply(text=text))) as url:
        return trial.command(*arguments, stdin=stdin, url=f"{url}/v1")


def review(trial: Trial, *flags: str, claims: int = 0) -> str:
    claim = {"quote": "return a", "summary": "Wrong.", "category": "bug", "severity": "high"}
    findings = [claim | {"line": 2 * n + 2, "summary": f"Wrong {n}."} for n in range(claims)]
    answer = json.dumps({"findings": findings})
    return answered(trial, answer, "review", "--context-window=100000", "--no-refute", *flags)


def complete(trial: Trial, cursor: str = "a.py:1:1") -> str:
    return answered(trial, "", "complete", "--dry-run", cursor)


def lsp(trial: Trial, *messages: Bytes) -> str:
    opening = (b"Content-Length: %d\r\n\r\n%b" % (len(it), it) for it in [INITIALIZE, rpc("initialized")])
    return answered(trial.put("../in", chain(opening, *messages)), "", "complete", "--lsp", stdin="../in")


def acp(trial: Trial, *messages: Bytes) -> str:
    trial.put("../in", chain([INITIALIZE], *messages))
    return answered(trial, "Done.", "acp", "--context-window=100000", stdin="../in")


def new_sessions(trial: Trial, number: int) -> Bytes:
    return (rpc("session/new", n + 1, cwd=str(trial.folder), mcpServers=[]) for n in range(number))


# fmt: off
PROBES = [
    Probe("eval: tasks", lambda t: t.many("{}/task.json", 100_000).command("eval", ".", "--validate"), "10000 tasks"),
    Probe("eval: prompt", lambda t: t.task().hollow("t/prompt.md", 40 * MIB).command("eval", "t", "--validate"), "4 MiB"),
    Probe("eval: bytes", lambda t: t.task().hollow("t/files/f", 10 * GIB).command("eval", "t", "--validate"), "1 GiB"),
    Probe("eval: files", lambda t: t.task().command("eval", "t", "--validate", f"--include={forest()}"), "100000 files"),
    Probe("eval: baseline", lambda t: t.task().hollow("f", 2560 * MIB).command("eval", "t", "--baseline=f"), "256 MiB"),
    Probe("eval: attempts", lambda t: t.task().command("eval", "t", "--validate", "--attempts=10000"), "1000"),
    Probe("eval: jobs", lambda t: t.task().command("eval", "t", "--validate", "--jobs=2560"), "256"),
    Probe("init: manifest", lambda t: t.hollow("package.json", 10 * MIB).command("init"), "AGENTS.md"),
    Probe("init: file", lambda t: t.put("a/a.py", flood(40 * MIB, b"import b\n")).put("b/b.py", "x").command("init"), "AGENTS.md"),
    Probe("init: parts", lambda t: t.many("p{}/__init__.py", 1000, "import pNEXT").command("init"), "AGENTS.md"),

    Probe("review: files", lambda t: review(t.commit().many("{}.py", 200_000)), "20000 files"),
    Probe("review: bytes", lambda t: review(t.commit().hollows("{}.py", 366, 7 * MIB, "x = 1\n" * 2000)), "256 MiB"),
    Probe("review: file", lambda t: review(t.commit().put("a.py", flood(80 * MIB, b"x = 1\n"))), "8 MiB"),
    Probe("review: units", lambda t: review(t.commit().many("{}.py", 2000, FUNCTION.replace("#N", "NEXT"))), "(?i)unreviewed|not reviewed"),
    Probe("review: line, title", lambda t: review(t.commit().put("a.py", numbered(FUNCTION, 50) + f"x = '{'x' * 20_000}'\n"), "--dry-run", "--title", "t" * 20_000), "a.py", 20_000),
    Probe("review: nesting of code", lambda t: review(t.commit().put("a.py", DEEP_CODE), "--max-units=2"), "a.py"),
    Probe("review: REVIEW.md", lambda t: review(t.put("REVIEW.md", flood(1280 * KIB)).commit().put("a.py", "x = 1\n")), "128 KiB"),
    Probe("review: claims", lambda t: review(t.commit().put("a.py", numbered(FUNCTION, 100)), claims=100), "a.py"),
    Probe("review: callers", lambda t: review(t.put("a.py", "def f(a):\n    return a\n").many("{}.py", 3000, "from a import f\nf(NEXT)\n").commit().put("a.py", "def f(a, b):\n    return b\n"), "--dry-run"), "a.py", 20_000),
    Probe("review: reason", lambda t: t.commit().command("review", "dismiss", "abcdef012345", "--unseen", "--reason", "x" * 20_000), "2000"),
    Probe("review: feedback", lambda t: t.commit().hollow(".harness/review/feedback.jsonl", 2560 * MIB).command("review", "stats"), "feedback.jsonl"),

    Probe("sweep: file", lambda t: t.put("a.py", flood(40 * MIB, b"x = 1\n")).command("sweep"), "skipped"),
    Probe("sweep: nesting of code", lambda t: t.put("a.py", DEEP_CODE).command("sweep"), "a.py"),
    Probe("sweep: duplicates", lambda t: t.many("{}.py", 1000, "def f(a):\n" + numbered("    a = g(a, #N) + a.b[#N]\n", 12)).command("sweep"), "uplicate"),
    Probe("sweep: files, just past", lambda t: t.in_forest().command("sweep"), "1000000|million"),
    Probe("sweep: baseline", lambda t: t.hollow("f", 2560 * MIB).command("sweep", "--baseline=f"), "256 MiB"),

    Probe("complete: prefix, suffix", lambda t: complete(t.put("a.py", "x = 1\n" * 14_000), "a.py:10000:1"), "x = 1", 10_000),
    Probe("complete: file", lambda t: complete(t.hollow("a.py", 160 * MIB)), "16 MiB"),
    Probe("complete: file indexed", lambda t: complete(t.put("a.py", "x").put("b.py", flood(10 * MIB, b"x = 1\n"))), "1 MiB"),
    Probe("complete: nesting of code", lambda t: complete(t.put("a.py", DEEP_CODE).put("b.py", DEEP_CODE), "a.py:50000:1"), r"\("),
    Probe("complete: family", lambda t: answered(t.put("a.py", "x").hollow("f.json", 10 * MIB), "", "complete", "--family=f.json", "a.py:1:1"), "1 MiB"),
    Probe("complete: an editor's message", lambda t: lsp(t, [b"Content-Length: %d\r\n\r\n" % (2560 * MIB)], flood(MIB)), "256 MiB"),

    Probe("acp: message", lambda t: acp(t, flood(640 * MIB), [b"\n"]), "64 MiB"),
    Probe("acp: sessions", lambda t: acp(t, new_sessions(t, 2560)), "256 sessions", 4 * MIB),
    Probe("acp: requests", lambda t: acp(t, new_sessions(t, 40_960)), "4096|256 sessions", 4 * MIB),
]
# fmt: on
