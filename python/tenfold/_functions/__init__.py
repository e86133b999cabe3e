"""The public functions, by family. Each packs its arguments into a call, and does no arithmetic."""
