"""Rules in and out: typed, in TOML, imported from logs, or following a database."""
