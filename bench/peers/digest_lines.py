"""usage: digest_lines.py FILE"""

import sys
from pathlib import Path

from digest import digest

with Path(sys.argv[1]).open("rb") as lines:
    sys.stdout.writelines(digest(line) + "\n" for line in lines)
