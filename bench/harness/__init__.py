"""What every benchmark shares: the cases, the timing and the reports."""
