"""Trips as records, and the signals that are read from them."""
