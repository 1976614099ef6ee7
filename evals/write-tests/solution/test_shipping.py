import unittest

from shipping import shipping_cents


class Shipping(unittest.TestCase):
    def test_weight(self) -> None:
        self.assertRaises(ValueError, shipping_cents, 0, 100)
        self.assertEqual([shipping_cents(grams, 100) for grams in (1, 2000, 2001)], [400, 400, 900])

    def test_free_from_fifty(self) -> None:
        self.assertEqual([shipping_cents(1, cents) for cents in (4999, 5000)], [400, 0])


if __name__ == "__main__":
    unittest.main()
