"""Gao and Wüthrich's views of a trip."""
