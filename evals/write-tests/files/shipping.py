def shipping_cents(grams: int, order_cents: int) -> int:
    """What it costs to send a parcel."""
    if grams <= 0:
        raise ValueError("a parcel has a weight")
    if order_cents >= 5000:
        return 0
    return 900 if grams > 2000 else 400
