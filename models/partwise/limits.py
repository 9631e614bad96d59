"""Limits on input. Past one of them, partwise raises LimitError before doing the work."""

MIB = 1 << 20
GIB = 1 << 30

# One image. There is room for a phone's 108 megapixels.
MAX_PIXELS = 120_000_000
MAX_ASPECT_RATIO = 10_000  # a thinner strip is padded, and costs far more than its pixels
MAX_IMAGE_BYTES = 256 * MIB

# One video.
MAX_FRAME_PIXELS = 36_000_000  # there is room for 8K
MAX_PICKED_FRAMES = 500  # to label, at a time

# One model, as a file that the service takes.
MAX_BUNDLE_BYTES = 512 * MIB

# One calibration of a plane.
MAX_CALIBRATION_PAIRS = 2_000

# One zip or folder.
MAX_ARCHIVE_ENTRIES = 250_000  # files and folders
MAX_UNPACKED_BYTES = 32 * GIB  # of a zip
MAX_NESTING = 32  # folders above a file
MAX_LABEL_FILE_BYTES = 256 * MIB
MAX_YAML_BYTES = MIB
MAX_SKELETON_BYTES = MIB  # of the JSON that describes them in a .slp

# One dataset.
MAX_PHOTOS = 100_000
MAX_OBJECTS = 2_000_000  # in its label files
MAX_CLASSES = 1_000
MAX_PARTS = 500  # of one class
MAX_OBJECTS_PER_PHOTO = 2_000
MAX_NAME_LENGTH = 200  # characters in the name of a class or part
MAX_COORDINATE = 10_000_000  # pixels from the origin
