import re


def parse_duration(text: str) -> int:
    """The seconds in a duration such as "90s", "1h30m" or "2d 4h".

    The units are d, h, m and s. Each is used at most once, larger ones first,
    after a whole number. Spaces may come between the parts and around them.
    Anything else, empty text too, is a ValueError.
    """
    found = re.fullmatch(r" *(?:(\d+)d *)?(?:(\d+)h *)?(?:(\d+)m *)?(?:(\d+)s *)?", text)
    if not found or not text.strip():
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(found[i + 1] or 0) * size for i, size in enumerate([86400, 3600, 60, 1]))
