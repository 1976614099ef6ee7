from shop.prices import calc, calc_tax


def total(lines: list[tuple[int, int]]) -> int:
    net = sum(calc(cents, quantity) for cents, quantity in lines)
    return net + calc_tax(net)
