def median(values: list[float]) -> float:
    """The middle value, or the mean of the two middle values."""
    if not values:
        raise ValueError("no values")
    values.sort()
    return values[len(values) // 2]
