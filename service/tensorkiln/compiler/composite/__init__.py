"""Spreading one program over several devices: split, place, then cut into stages."""
