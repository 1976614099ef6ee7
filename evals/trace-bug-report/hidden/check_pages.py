import unittest

from web import pages, texts


class Pages(unittest.TestCase):
    def test_each_language_is_right_and_read_once(self) -> None:
        for name in ["welcome", "Welcome"]:
            self.assertEqual(pages.page(name, "de, fr-CA;q=0.8"), "<h1>Bienvenue</h1>")
            self.assertEqual(pages.page(name, "en-GB"), "<h1>Welcome</h1>")
        self.assertEqual(len(texts.reads), 2)


if __name__ == "__main__":
    unittest.main()
