"""The partwise service and command line."""
