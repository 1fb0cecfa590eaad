from servers import broker  # noqa: F401
