"""Datasets: photos, their labels and their classes."""
