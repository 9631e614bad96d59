"""What the sliding window and the Hough forest share. Both learn from boxes alone.

Each level of a pyramid scales the photo so that objects of one size fill a fixed window. Its tiles
become grids of feature cells, which is all that either kind looks at.
"""
