"""Tables and vector layers."""
