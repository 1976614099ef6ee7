from web.texts import TEXTS


def pick_language(header: str) -> str:
    """The first language of an Accept-Language header that there are texts for."""
    wanted = (part.split(";")[0].strip().lower()[:2] for part in header.split(","))
    return next((language for language in wanted if language in TEXTS), "en")
