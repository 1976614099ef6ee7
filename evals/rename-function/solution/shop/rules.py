from shop import prices

RULES = {"line": "line_total", "tax": "calc_tax"}


def apply(rule: str, *arguments: int) -> int:
    return getattr(prices, RULES[rule])(*arguments)
