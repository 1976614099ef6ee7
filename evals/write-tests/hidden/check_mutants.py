"""The tests must pass on the code, and fail on each small change to it."""

import subprocess
import sys
from pathlib import Path

CHANGES = [
    ("<= 0", "< 0"),
    (">= 5000", "> 5000"),
    ("5000", "4999"),
    ("> 2000", ">= 2000"),
    ("2000", "2001"),
    ("900", "901"),
    ("400", "401"),
]
CODE = Path("shipping.py")


def passes(source: str) -> bool:
    CODE.write_text(source)
    for compiled in Path("__pycache__").glob("*.pyc"):
        compiled.unlink()
    tests = [sys.executable, "-B", "-m", "unittest", "test_shipping"]
    return subprocess.run(tests, capture_output=True, check=False).returncode == 0


original = CODE.read_text()
assert passes(original), "the tests do not pass"
missed = [change for change in CHANGES if passes(original.replace(*change))]
assert not missed, f"the tests miss these changes: {missed}"
