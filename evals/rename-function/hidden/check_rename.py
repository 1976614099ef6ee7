import unittest
from pathlib import Path

from shop import cart, prices, rules


class Rename(unittest.TestCase):
    def test_behaviour_is_kept(self) -> None:
        self.assertEqual(prices.line_total(250, 2), 500)
        self.assertEqual(cart.total([(250, 2), (500, 1)]), 1200)
        self.assertEqual([rules.apply("line", 3, 4), rules.apply("tax", 50)], [12, 10])
        self.assertEqual(prices.calc_tax(100), 20)

    def test_the_old_name_is_gone(self) -> None:
        for path in [*Path("shop").glob("*.py"), Path("README.md")]:
            self.assertNotRegex(path.read_text(), r"\bcalc\b", path)
        self.assertIn("line_total", Path("README.md").read_text())


if __name__ == "__main__":
    unittest.main()
