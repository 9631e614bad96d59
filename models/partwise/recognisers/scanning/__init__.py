"""What the sliding window and the Hough forest share. Both learn from boxes alone.

A photo is scaled so that objects of one size fill a fixed window, once for each size that is
searched. Every such view becomes a grid of cells, which is all that either kind looks at.
"""
