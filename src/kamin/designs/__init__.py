"""Conditioning designs: the object, its notation, and PALMS files."""
