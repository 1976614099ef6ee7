def calc(cents: int, quantity: int) -> int:
    """The price of one line of an order."""
    return cents * quantity


def calc_tax(cents: int) -> int:
    return cents // 5
