from web.language import pick_language
from web.memo import Memo
from web.texts import read_text

texts = Memo(read_text)


def page(name: str, accept_language: str) -> str:
    return f"<h1>{texts.get(name, pick_language(accept_language))}</h1>"
