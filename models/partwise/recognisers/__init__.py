"""The kinds of recogniser."""
