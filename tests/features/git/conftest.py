from lakes import gateway, lake  # noqa: F401
