"""Shapes, groups of parts, and poses."""
