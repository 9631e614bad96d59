"""Trees whose patches vote for the centres of objects (Gall and Lempitsky, 2009)."""
