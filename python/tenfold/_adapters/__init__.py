"""Each adapter turns a call on its kind of array into simpler calls."""
