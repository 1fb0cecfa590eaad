"""The past: what each commit did, where a value came from, and taking a commit back."""
