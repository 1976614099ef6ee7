"""Prints the commonest words on standard input."""

import argparse
import json
import sys
from collections import Counter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top", type=int, default=10, help="how many words to print")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    args = parser.parse_args()
    counts = Counter(sys.stdin.read().lower().split()).most_common(args.top)
    if args.json:
        print(json.dumps([{"word": word, "count": count} for word, count in counts]))
        return
    for word, count in counts:
        print(count, word)


if __name__ == "__main__":
    main()
