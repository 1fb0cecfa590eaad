"""How other systems are named, reached and waited for, by collectors, publishers and the store."""
