"""The `categoriser` kind: names a whole photo."""
