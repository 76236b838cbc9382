"""A fleet: its comparison trips, fitting, predicting, updating and results."""
