"""Covariances, resampling and tests."""
