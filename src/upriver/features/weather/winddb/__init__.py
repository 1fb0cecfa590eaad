"""The publisher of winddb's tree of weather files."""
