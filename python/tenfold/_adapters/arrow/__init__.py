"""Arrow's arrays and tables, from pyarrow, Polars, DuckDB or any other library."""
