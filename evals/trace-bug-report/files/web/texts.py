TEXTS = {
    "en": {"welcome": "Welcome", "bye": "Goodbye"},
    "fr": {"welcome": "Bienvenue", "bye": "Au revoir"},
}
reads = []


def read_text(name: str, language: str) -> str:
    """Slow: in production this asks the translation service."""
    reads.append((name, language))
    return TEXTS[language][name.lower()]
