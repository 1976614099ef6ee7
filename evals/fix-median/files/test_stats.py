import unittest

from stats import median


class Median(unittest.TestCase):
    def test_odd(self) -> None:
        self.assertEqual(median([5, 1, 3]), 3)

    def test_even(self) -> None:
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
        self.assertEqual(median([10, 20]), 15)

    def test_input_is_left_alone(self) -> None:
        values = [3, 1, 2]
        median(values)
        self.assertEqual(values, [3, 1, 2])

    def test_empty(self) -> None:
        self.assertRaises(ValueError, median, [])


if __name__ == "__main__":
    unittest.main()
