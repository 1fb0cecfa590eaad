"""The relay, which sends a vessel's values to shore over MQTT and survives a poor link."""
