"""Numbers to scores. No I/O, and no knowledge of files or flags."""
