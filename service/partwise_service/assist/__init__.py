"""Help with labelling, from a scratch model of each dataset that is never published."""
