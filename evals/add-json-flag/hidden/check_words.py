import json
import subprocess
import sys
import unittest
from pathlib import Path


def words(text: str, *flags: str) -> str:
    return subprocess.check_output([sys.executable, "words.py", *flags], input=text, text=True)


class Words(unittest.TestCase):
    def test_json(self) -> None:
        expected = [{"word": "b", "count": 3}, {"word": '"a"', "count": 2}]
        self.assertEqual(json.loads(words('"a" B b c "a" b', "--json", "--top", "2")), expected)
        self.assertEqual(json.loads(words("", "--json")), [])

    def test_plain(self) -> None:
        self.assertEqual(words("a B b"), "2 b\n1 a\n")

    def test_readme(self) -> None:
        self.assertIn("--json", Path("README.md").read_text())


if __name__ == "__main__":
    unittest.main()
