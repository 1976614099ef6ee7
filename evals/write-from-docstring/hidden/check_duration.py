import unittest

from duration import parse_duration


class Duration(unittest.TestCase):
    def test_valid(self) -> None:
        cases = {"90s": 90, "1h30m": 5400, "2d 4h": 187200, " 0m ": 0, "1d1h1m1s": 90061}
        for text, seconds in cases.items():
            self.assertEqual(parse_duration(text), seconds, text)

    def test_invalid(self) -> None:
        for text in ["", "  ", "5", "h", "1m1h", "1h1h", "1.5h", "-1s", "3w", "1h and 2m"]:
            with self.assertRaises(ValueError, msg=text):
                parse_duration(text)


if __name__ == "__main__":
    unittest.main()
