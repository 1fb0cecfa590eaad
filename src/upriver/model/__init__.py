"""The words that every other package shares: times, readings, rules, expressions and errors."""
