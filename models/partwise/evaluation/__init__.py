"""Metrics, calibration, reports, drawing and experiments."""
