"""Where the ticks of a linear axis lie."""

import math

MOST_STEPS = 5


def round_ticks(low: float, high: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten that enclose the two numbers.

    >>> round_ticks(0, 730)
    [0.0, 200.0, 400.0, 600.0, 800.0]
    >>> round_ticks(-1.2, 0.9)
    [-1.5, -1.0, -0.5, 0.0, 0.5, 1.0]
    """
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_STEPS))
    step = next(times * power for times in (1, 2, 5, 10) if high - low <= MOST_STEPS * times * power)
    return [tick * step for tick in range(math.floor(low / step), math.ceil(high / step) + 1)]
