"""winddb's tree of JSON files, and its export from stations' databases. Needs no workspace."""
