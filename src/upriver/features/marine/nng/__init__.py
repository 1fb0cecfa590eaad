"""GOSK's messages over NNG: a collector, a publisher, and catching up on missed messages."""
