"""The accumulator, which reduces an array that comes in chunks."""
