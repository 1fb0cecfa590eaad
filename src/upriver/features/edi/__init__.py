"""Data packages for a long-term archive: the table, its EML, and the way to EDI."""
