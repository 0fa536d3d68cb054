"""Prints each line of FILE as `json.dumps` writes it by default: with spaces, and accents escaped.

usage: dumps.py FILE
"""

import json
import sys
from pathlib import Path

with Path(sys.argv[1]).open("rb") as lines:
    sys.stdout.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)
