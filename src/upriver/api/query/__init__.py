"""Values out: series, queries, aggregates, units and file formats."""
