"""Under nbval, every chapter runs at smoke effort and its last cell compares its numbers."""

import os

os.environ.setdefault("OPTIONPDE_CHECK", "compare")
