"""What the readers refuse. Each limit is far above the public arena data sets."""

from ratings import errors

MAX_FILE_BYTES = 32 * 2**30
MAX_UNPACKED_BYTES = 128 * 2**30
# Real votes pack about tenfold. A file that packs far better is refused without unpacking it all.
MAX_PACKING_RATIO = 200
PACKING_RATIO_APPLIES_FROM_BYTES = 256 * 2**20
# A workbook's texts are held in memory, and its XML is slow to parse.
MAX_WORKBOOK_BYTES = 512 * 2**20
MAX_WORKBOOK_RATIO = 100
WORKBOOK_RATIO_APPLIES_FROM_BYTES = 8 * 2**20
MAX_ROWS = 100_000_000
MAX_ROW_CHARACTERS = 64 * 2**20
MAX_BLANK_ROWS = 2**20  # In one run: the height of a spreadsheet.
MAX_NESTING = 100
MAX_MODELS = errors.MAX_MODELS
MAX_NAME_CHARACTERS = 200
MAX_KEY_CHARACTERS = 64
