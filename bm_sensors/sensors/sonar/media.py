"""The speed of sound and its absorption, in air and in the sea."""

from __future__ import annotations

import math
from typing import NamedTuple


class Fluid(NamedTuple):
    """How fast sound travels in a fluid, and how much of it is absorbed."""

    speed: float  # m/s
    absorption: float  # dB/m


def air(frequency_hz: float, temperature_c: float, humidity: float, pressure: float) -> Fluid:
    """Return air as an ideal gas, a little faster with water vapour, that absorbs by ISO 9613-1."""
    kelvin, atmospheres = max(temperature_c + 273.15, 1), max(pressure, 1e-3) / 101_325
    saturation = 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
    vapour = min(100 * humidity * saturation / atmospheres, 100)  # per cent of the molecules
    warmth, square = kelvin / 293.15, frequency_hz**2
    oxygen = atmospheres * (24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour))
    nitrogen = 9 + 280 * vapour * math.exp(-4.17 * (warmth ** (-1 / 3) - 1))
    nitrogen *= atmospheres / math.sqrt(warmth)
    relaxation = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen + square / oxygen)
    relaxation += 0.1068 * math.exp(-3352 / kelvin) / (nitrogen + square / nitrogen)
    viscous = 1.84e-11 * math.sqrt(warmth) / atmospheres
    speed = math.sqrt(1.4 * 287.053 * kelvin) * (1 + 0.0016 * vapour)
    return Fluid(speed, 8.686 * square * (viscous + relaxation / warmth**2.5))


def water(frequency_hz: float, temperature_c: float, salinity_ppt: float, depth: float) -> Fluid:
    """Return sea water, with Mackenzie's (1981) speed and Thorp's absorption.

    The salts' share of the absorption is scaled from 35 ppt.
    """
    t, s, square = temperature_c, salinity_ppt - 35, (frequency_hz / 1000) ** 2
    speed = 1448.96 + 4.591 * t - 0.05304 * t**2 + 2.374e-4 * t**3 + (1.340 - 0.01025 * t) * s
    speed += 0.0163 * depth + 1.675e-7 * depth**2 - 7.139e-13 * t * depth**3
    salts = 0.11 * square / (1 + square) + 44 * square / (4100 + square)
    return Fluid(speed, (salts * salinity_ppt / 35 + 2.75e-4 * square + 0.003) / 1000)
