"""What home weather stations send to Weather Underground and Ecowitt."""
