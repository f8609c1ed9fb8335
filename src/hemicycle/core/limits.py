"""Fixed limits on what a user may send."""

QUESTION_CHARACTERS = 50_000
TYPED_CHARACTERS = 1_500
"""A longer text may hold pasted material, and so may one of several lines."""
ANSWER_CHARACTERS = 10_000
INSTRUCTIONS_CHARACTERS = 10_000
PERSONA_CHARACTERS = 2_000
CHOICE_CHARACTERS = 200
MAX_CHOICES = 50
SCHEMA_CHARACTERS = 20_000
SCHEMA_FIELDS = 100
SCHEMA_DEPTH = 5
VALUE_CHARACTERS = 20_000
"""Of one seat's typed answer."""
MIN_SEATS = 2
MAX_SEATS = 5
MAX_JUDGES = 5
MAX_ROUNDS = 20
MAX_SEED = 2**31 - 1
MAX_POOL = 9
"""The most models among which `council` and `research` share their roles."""
MAX_PASSES = 10
MAX_REPEATS = 9
MAX_ATTACHMENTS = 20
ATTACHMENT_BYTES = 25 * 1024 * 1024
ATTACHED_CHARACTERS = 5_000_000
"""Of all the attachments together."""
REPOSITORY_CHARACTERS = 1_500_000
"""Of the copy of a repository that goes with its diff."""
FOLDER_FILES = 500
FOLDER_ENTRIES = 20_000
"""Of everything that is looked at, so that a home folder given by mistake is refused at once."""
MAX_PAGES = 20_000
MAX_IMAGES = 10
"""That one call sends, and that one document keeps for models."""
IMAGE_PIXELS = 80_000_000
IMAGE_SIDE = 1568
"""Of the copy that models are sent. Providers shrink a larger one anyway."""
IMAGE_BYTES = 600_000
PAGE_BYTES = 5 * 1024 * 1024
