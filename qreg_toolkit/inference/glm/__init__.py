"""The likelihood, dispersion and covariances of generalised linear models."""
