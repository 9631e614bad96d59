"""A support vector machine on every window of a pyramid (Papageorgiou, Oren and Poggio, 1998)."""
