"""Rain's attenuation of radio waves from 1 to 1000 GHz: k·R^α dB/km, by ITU-R P.838-3."""

from __future__ import annotations

import math

# The Recommendation's tables 1 and 3, for horizontal polarisation: terms (a, b, c), m and c.
_LOG_K = (
    (
        (-5.33980, -0.10008, 1.13098),
        (-0.35351, 1.26970, 0.45400),
        (-0.23789, 0.86036, 0.15354),
        (-0.94158, 0.64552, 0.16817),
    ),
    -0.18961,
    0.71147,
)
_ALPHA = (
    (
        (-0.14318, 1.82442, -0.55187),
        (0.29591, 0.77564, 0.19822),
        (0.32177, 0.63773, 0.13164),
        (-5.37610, -0.96230, 1.47828),
        (16.1721, -3.29980, 3.43990),
    ),
    0.67849,
    -1.95537,
)


def rain_coefficients(frequency_hz: float) -> tuple[float, float]:
    """Return k and α at this frequency."""
    x = math.log10(frequency_hz / 1e9)
    log_k, alpha = (
        sum(a * math.exp(-(((x - b) / c) ** 2)) for a, b, c in terms) + slope * x + offset
        for terms, slope, offset in (_LOG_K, _ALPHA)
    )
    return 10**log_k, alpha
