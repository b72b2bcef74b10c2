"""The input formats that are tables or vector layers."""
