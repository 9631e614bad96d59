"""A regular package, so that it is found before the `tests` that sleap-io's wheel installs."""
