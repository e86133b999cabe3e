"""Models, and how they run with and without Tenfold."""
