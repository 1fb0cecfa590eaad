"""Keeps readings and values in step with the journal and the rules, and explains them."""
