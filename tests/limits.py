#!/usr/bin/env python3
"""Tries the limits that the manual states at ten times their size, with 2 GiB of memory.

Usage: tests/limits.py HARNESS [WORD...]

Each probe starts the command HARNESS in a scratch folder, against a model on loopback, and prints
a line with its time and peak memory, which Linux never gives as less than this script's own.
With words, only the probes whose names have one are run. Linux only.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from probes import agent, commands, documents
from probes.servers import serve_mcp
from probes.trial import SCRATCH, Probe, Trial

PROBES = [*agent.PROBES, *documents.PROBES, *commands.PROBES]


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
