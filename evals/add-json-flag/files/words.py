"""Prints the commonest words on standard input."""

import argparse
import sys
from collections import Counter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top", type=int, default=10, help="how many words to print")
    args = parser.parse_args()
    counts = Counter(sys.stdin.read().lower().split()).most_common(args.top)
    for word, count in counts:
        print(count, word)


if __name__ == "__main__":
    main()
