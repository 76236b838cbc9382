"""Style from the time series: trunks shared by all drivers, then kernel ridge for each. Only `trunk` needs torch."""
