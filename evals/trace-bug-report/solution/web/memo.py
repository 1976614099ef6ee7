from collections.abc import Callable


class Memo:
    """Remembers what `load` gave for a name and a language."""

    def __init__(self, load: Callable[[str, str], str]) -> None:
        self.load = load
        self.kept: dict[object, str] = {}

    def get(self, name: str, language: str) -> str:
        key = (name.lower(), language)
        if key not in self.kept:
            self.kept[key] = self.load(name, language)
        return self.kept[key]
