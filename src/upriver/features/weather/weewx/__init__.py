"""WeeWX's archives."""
