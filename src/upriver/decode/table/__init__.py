"""The general table reader, which the formats of all brands share."""
