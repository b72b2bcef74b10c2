"""Everything that is particular to one published procedure. The core imports none of it."""
