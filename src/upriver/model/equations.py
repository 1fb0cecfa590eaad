"""Water-quality equations of several inputs. Outside its domain each gives a missing value."""

import polars as pl

ZERO_CELSIUS = 273.15
STANDARD_GRAVITY = 9.80665

Parameter = pl.Expr | float


def specific_conductance(
    conductivity: pl.Expr, celsius: pl.Expr, coefficient: Parameter = 0.0191
) -> pl.Expr:
    """Returns the conductivity at 25 °C."""
    factor = 1 + coefficient * (celsius - 25)
    return pl.when(factor > 0).then(conductivity / factor)


def barometric_depth(
    absolute_pascals: pl.Expr, air_pascals: pl.Expr, density: Parameter = 998.2
) -> pl.Expr:
    """Returns the metres of water above an unvented pressure sensor. Density is in kg/m³."""
    return pl.when(density > 0).then(
        (absolute_pascals - air_pascals) / (density * STANDARD_GRAVITY)
    )


def ph(
    millivolts: pl.Expr,
    celsius: pl.Expr,
    millivolts_at_7: Parameter = 0.0,
    efficiency: Parameter = 1.0,
) -> pl.Expr:
    """Returns the pH at a glass electrode, by the Nernst equation."""
    slope = efficiency * 0.198421 * (celsius + ZERO_CELSIUS)
    return pl.when(slope > 0).then(7 - (millivolts - millivolts_at_7) / slope)


def oxygen_solubility(
    celsius: pl.Expr, salinity: Parameter = 0.0, atmospheres: Parameter = 1.0
) -> pl.Expr:
    """Returns the mg/L in equilibrium with air, after Benson and Krause, for 0 to 40 °C."""
    k = celsius + ZERO_CELSIUS
    fresh = -139.34411 + 1.575701e5 / k - 6.642308e7 / k**2 + 1.2438e10 / k**3 - 8.621949e11 / k**4
    salt = salinity * (0.017674 - 10.754 / k + 2140.7 / k**2)
    vapour = (11.8571 - 3840.70 / k - 216961 / k**2).exp()
    theta = 0.000975 - 1.426e-5 * celsius + 6.436e-8 * celsius**2
    pressure = (atmospheres - vapour) * (1 - theta * atmospheres) / ((1 - vapour) * (1 - theta))
    in_domain = celsius.is_between(0, 40) & (pressure > 0) & (salt >= 0)
    return pl.when(in_domain).then((fresh - salt).exp() * pressure)


def oxygen_saturation(
    mg_per_litre: pl.Expr, celsius: pl.Expr, salinity: Parameter = 0.0, atmospheres: Parameter = 1.0
) -> pl.Expr:
    """Returns dissolved oxygen as a percentage of its solubility."""
    return 100 * mg_per_litre / oxygen_solubility(celsius, salinity, atmospheres)
