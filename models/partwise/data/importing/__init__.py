"""Label files and photos to a `Dataset`. `load` runs the steps in this order:

read_files, explain_unread, interpret_parts, unify_names, match_photos, build_photos (with
convert_coordinates and validate_labels), prune_classes, audit_labels.
"""
