from shop import prices

RULES = {"line": "calc", "tax": "calc_tax"}


def apply(rule: str, *arguments: int) -> int:
    return getattr(prices, RULES[rule])(*arguments)
