"""Files into the journal, and a report on each."""
