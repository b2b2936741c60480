"""The table of counts behind a dependence map, and the density ratios from it."""
