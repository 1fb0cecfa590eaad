"""A workspace of simulated data, whose instruments go on sending while it is served."""
