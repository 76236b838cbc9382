"""Evidence from true coordinates and clock times: the roads driven, where trips end, and when they start."""
