"""One trip's arrays to numbers. No I/O and no learning."""
