"""The models and their results."""
