"""The order statistics, the domains, and the statistics that fuse several steps."""
