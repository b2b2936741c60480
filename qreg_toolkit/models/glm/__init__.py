"""Generalised linear models, whose fitted parameters give each row a whole distribution."""

from .model import GLM, glm
from .results import GLMResults

__all__ = ["GLM", "GLMResults", "glm"]
