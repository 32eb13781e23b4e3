"""Seeded random problems, priced by the library and by references that share no code with it."""
