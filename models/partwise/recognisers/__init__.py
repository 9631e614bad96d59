"""The kinds of recogniser: a package each, with a `Recogniser` and a `training.train` function."""
