"""The journal: raw bytes, as files' segments and as batches of messages."""
