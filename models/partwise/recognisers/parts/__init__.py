"""The main recogniser: filters → parts → groups → objects, then a second look at each."""
