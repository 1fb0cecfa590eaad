"""The publisher to InaSAFE Realtime's Django site (IRD)."""
