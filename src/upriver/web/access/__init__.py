"""Who may ask for what, and how much. `guard` applies it all to every request."""
