"""Writes the projects of the `command-output` benchmark, and prints its cases as JSON.

Usage: output_projects.py FOLDER

Every suite has 8 files of 25 tests. In a failing one, three tests get a wrong answer, each in
another file. A case lists what the model must be told: each such test's name, place and message.
"""

import json
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

TOPICS = ["parse", "render", "cache", "route", "queue", "store", "login", "search"]
TESTS_IN_A_FILE = 25
WRONG = {("render", 7), ("queue", 13), ("search", 21)}
PACKAGES = 12

root = Path(sys.argv[1]).resolve()
cases: list[dict[str, object]] = []


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def case(name: str, folder: Path, command: str, passes: bool, needed: list[str]) -> None:
    cases.append(
        {"name": name, "folder": str(folder), "command": command, "passes": passes, "needed": needed}
    )


def suite(
    runner: str,
    commands: list[str],
    *,
    files: dict[str, str],
    path: str,
    head: str,
    test: str,
    place: str,
    message: Callable[[int, int], str],
    name: str = "{topic}_handles_input_{n}",
) -> None:
    """`test` is one test, whose last line but any closing one has the assertion."""
    for passes in (True, False):
        folder = root / f"{runner}-{'passing' if passes else 'failing'}"
        for file, text in files.items():
            write(folder / file, text)
        needed = []
        for index, topic in enumerate(TOPICS):
            file, text = path.format(topic=topic), head.format(topic=topic)
            for n in range(TESTS_IN_A_FILE):
                given, title = 1000 + 100 * index + n, name.format(topic=topic, n=n)
                is_wrong = not passes and (topic, n) in WRONG
                wanted = 2 * given + is_wrong
                body = test.format(name=title, given=given, wanted=wanted)
                if is_wrong:
                    line = (text + body[: body.rindex(str(wanted))]).count("\n") + 1
                    where = place.format(file=Path(file).name, line=line)
                    needed += [title, where, message(2 * given, wanted)]
                text += body
            write(folder / file, text)
        for command in commands:
            case(runner, folder, command, passes, needed)


PYTHON = {"calc.py": "def double(n):\n    return 2 * n\n", "tests/__init__.py": ""}
suite(
    "pytest",
    ["pytest", "pytest -q", "pytest -v", "pytest -v --color=yes"],
    files=PYTHON,
    path="tests/test_{topic}.py",
    head="from calc import double\n",
    test="\n\ndef test_{name}():\n    assert double({given}) == {wanted}\n",
    place="{file}:{line}",
    message=lambda got, wanted: f"assert {got} == {wanted}",
)
suite(
    "unittest",
    ["python3 -m unittest", "python3 -m unittest -v"],
    files=PYTHON,
    path="tests/test_{topic}.py",
    head="import unittest\n\nfrom calc import double\n\n\nclass Cases(unittest.TestCase):",
    test="\n    def test_{name}(self):\n        self.assertEqual(double({given}), {wanted})\n",
    place='{file}", line {line}',
    message=lambda got, wanted: f"{got} != {wanted}",
)
suite(
    "cargo",
    ["cargo test", "cargo test -q", "cargo test --color=always -- --color=always"],
    files={
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
        "src/lib.rs": "".join(f"#[cfg(test)]\nmod {topic};\n" for topic in TOPICS)
        + "\npub fn double(n: u32) -> u32 {\n    2 * n\n}\n",
    },
    path="src/{topic}.rs",
    head="use crate::double;\n",
    test="\n#[test]\nfn {name}() {{\n    assert_eq!(double({given}), {wanted});\n}}\n",
    place="{file}:{line}",
    message=lambda got, wanted: f"left: {got}\n right: {wanted}",
)
suite(
    "go",
    ["go test ./...", "go test -v ./..."],
    files={
        "go.mod": "module calc\n\ngo 1.21\n",
        "calc.go": "package calc\n\nfunc Double(n int) int { return 2 * n }\n",
    },
    path="{topic}_test.go",
    head='package calc\n\nimport "testing"\n',
    test="\nfunc Test_{name}(t *testing.T) {{\n\tif got := Double({given}); got != {wanted} {{\n"
    '\t\tt.Errorf("got %d, want {wanted}", got)\n\t}}\n}}\n',
    place="{file}:{line}",
    message=lambda got, wanted: f"got {got}, want {wanted}",
)
COMMON_JS = {"package.json": "{}\n", "calc.js": "exports.double = (n) => 2 * n;\n"}
EXPECT = "\ntest('{name}', () => {{\n  expect(double({given})).toBe({wanted});\n}});\n"
SENTENCE = "{topic} handles input {n}"
suite(
    "jest",
    ["jest", "jest --verbose", "jest --verbose --colors"],
    files=COMMON_JS,
    path="test/{topic}.test.js",
    head="const {{ double }} = require('../calc');\n",
    test=EXPECT,
    name=SENTENCE,
    place="{file}:{line}",
    message=lambda got, wanted: f"Expected: {wanted}\n    Received: {got}",
)
suite(
    "vitest",
    [
        "vitest run",
        "vitest run --reporter=verbose",
        "env -u NO_COLOR FORCE_COLOR=1 vitest run --reporter=verbose",
    ],
    files={"package.json": '{"type": "module"}\n', "calc.js": "export const double = (n) => 2 * n;\n"},
    path="test/{topic}.test.js",
    head="import {{ expect, test }} from 'vitest';\nimport {{ double }} from '../calc.js';\n",
    test=EXPECT,
    name=SENTENCE,
    place="{file}:{line}",
    message=lambda got, wanted: f"expected {got} to be {wanted}",
)
suite(
    "node",
    [
        "node --test --test-reporter=tap",
        "node --test --test-reporter=spec",
        "env -u NO_COLOR FORCE_COLOR=1 node --test --test-reporter=spec",
    ],
    files=COMMON_JS,
    path="test/{topic}.test.js",
    head="const assert = require('node:assert');\nconst {{ test }} = require('node:test');\n"
    "const {{ double }} = require('../calc');\n",
    test="\ntest('{name}', () => {{\n  assert.strictEqual(double({given}), {wanted});\n}});\n",
    name=SENTENCE,
    place="{file}:{line}",
    message=lambda got, wanted: f"{got} !== {wanted}",
)

# Packages of our own, each of which needs the next, so that no registry is asked.
pip = root / "pip"
(pip / "wheels").mkdir(parents=True, exist_ok=True)
for n in range(PACKAGES):
    needs = f"Requires-Dist: part{n + 1}\n" if n + 1 < PACKAGES else ""
    with zipfile.ZipFile(pip / f"wheels/part{n}-1.0-py3-none-any.whl", "w") as wheel:
        info = f"part{n}-1.0.dist-info"
        wheel.writestr(f"part{n}.py", "")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: part{n}\nVersion: 1.0\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
INSTALL = "rm -rf site; pip install --no-index --find-links wheels --target site part0"
case("pip", pip, INSTALL, True, ["Successfully installed part0-1.0"])
case("pip", pip, f"{INSTALL} 'part9>1'", False, ["ERROR", "part9>1"])

npm = root / "npm"
for n in range(PACKAGES):
    write(npm / f"parts/part{n}/package.json", json.dumps({"name": f"part{n}", "version": "1.0.0"}))
parts = {f"part{n}": f"file:../parts/part{n}" for n in range(PACKAGES)}
INSTALL = "rm -rf node_modules package-lock.json; npm install --offline --no-audit"
write(npm / "passing/package.json", json.dumps({"dependencies": parts}))
case("npm", npm / "passing", INSTALL, True, [f"added {PACKAGES} packages"])
scripts = {"postinstall": "node build.js"}
write(npm / "failing/package.json", json.dumps({"dependencies": parts, "scripts": scripts}))
write(npm / "failing/build.js", "require('./settings.json');\n")
case("npm", npm / "failing", INSTALL, False, ["Cannot find module './settings.json'", "build.js:1"])

json.dump(cases, sys.stdout)
