"""A call, the table of ops, the choice of an adapter, and the door to the extension."""
