"""Covariances, intervals and tests for linear quantile regression."""
