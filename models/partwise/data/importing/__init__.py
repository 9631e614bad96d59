"""Label files and photos to a `Dataset`. `load` runs the steps in this order:

read_files, unify_names, match_photos, convert_coordinates, validate_labels, audit_labels.
"""
