"""InfluxDB line protocol. A device is a measurement with its tags, and a channel is a field."""
