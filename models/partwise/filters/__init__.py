"""Discriminant filters: projections of a basis that tell parts apart."""
