"""Samples from a Dask DataFrame, imported only when one is given.

``partitions`` runs passes, ``survey`` counts rows and finds levels, ``pooling`` settles knots and
centres, and ``sample`` puts them together.
"""
