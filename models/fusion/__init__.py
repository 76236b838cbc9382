"""From evidence to probabilities: by a fusion learned from the fleet, or by the reference model."""
