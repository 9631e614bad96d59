"""Label formats, one a file. Each reader turns a label file into a `records.LabelFile`."""
