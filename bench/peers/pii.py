"""usage: pii.py FILE ROUNDS

Presidio's pattern recognisers, called directly: no language model, tokeniser or context words.
"""

import sys
from pathlib import Path

import tldextract
from presidio_analyzer.predefined_recognizers import (
    CreditCardRecognizer,
    EmailRecognizer,
    IbanRecognizer,
    UsSsnRecognizer,
)
from timing import report

RECOGNISERS = [UsSsnRecognizer(), EmailRecognizer(), CreditCardRecognizer(), IbanRecognizer()]
# Below this are the patterns that Presidio itself labels weak, such as any nine digits.
MIN_SCORE = 0.5


def find(text: str) -> list[str]:
    found = [hit for each in RECOGNISERS for hit in each.analyze(text, each.supported_entities)]
    return [text[hit.start : hit.end] for hit in sorted(found, key=lambda hit: hit.start) if hit.score >= MIN_SCORE]


if __name__ == "__main__":
    # The email recogniser would otherwise download the public suffix list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    content = Path(sys.argv[1]).read_text(encoding="utf-8")
    report(lambda: find(content), int(sys.argv[2]))
