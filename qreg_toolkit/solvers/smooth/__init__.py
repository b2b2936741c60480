"""Penalised curves, which every model shares: their roughness, and the choice of its penalty."""
