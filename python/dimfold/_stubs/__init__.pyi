"""The types of the parts of `_core` that serve one method each."""
