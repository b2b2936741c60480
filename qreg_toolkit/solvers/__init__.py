"""Arrays in, coefficients out."""
