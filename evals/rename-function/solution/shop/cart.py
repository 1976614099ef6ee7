from shop.prices import calc_tax, line_total


def total(lines: list[tuple[int, int]]) -> int:
    net = sum(line_total(cents, quantity) for cents, quantity in lines)
    return net + calc_tax(net)
