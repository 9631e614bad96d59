"""Calibrations of planes, stored by name apart from any model."""
