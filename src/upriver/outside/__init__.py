"""How other systems are named and reached, for collectors, publishers and the store alike."""
