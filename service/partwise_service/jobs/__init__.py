"""Durable jobs: their records, their queue and the worker that runs them."""
