"""Measure the CPU time that `dala attack -n 10` spends reading a large data file.

python benchmarks/large_file.py ROWS.jsonl OUTPUT.csv --megabytes 200
"""

import argparse
import csv
import itertools
import json
import resource
import time
from pathlib import Path

from textattack_dala.data import DataOptions, Examples
from textattack_dala.data.preview import Preview
from textattack_dala.pipeline.control_rows import select_control_rows


def write_large_file(source: Path, path: Path, byte_count: int) -> None:
    """Repeat the rows of `source` until `path`, in CSV or JSON Lines, has `byte_count` bytes."""
    rows = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        if path.suffix == ".csv":
            writer.writeheader()
        for _ in itertools.takewhile(lambda _: file.tell() < byte_count, itertools.count()):
            if path.suffix == ".csv":
                writer.writerows(rows)
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)


def read_like_attack(path: Path) -> None:
    """Make the calls to the data package that an attack on a function makes."""
    options = DataOptions(count=10)
    Preview.from_data(path, options)
    examples = Examples.open_source(path, [["0", "1"]], options)
    examples.sample_rows(200)
    examples.check_unlabelled_marker()
    select_control_rows(examples, 2, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="JSON Lines with the labels 0 and 1.")
    parser.add_argument("output", type=Path, help="The file to write, unless it exists.")
    parser.add_argument("--megabytes", type=int, default=200)
    arguments = parser.parse_args()
    if not arguments.output.exists():
        write_large_file(arguments.source, arguments.output, arguments.megabytes * 10**6)
    start = time.process_time()
    read_like_attack(arguments.output)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{time.process_time() - start:.1f} s of CPU time, {peak_megabytes} MB at most")


if __name__ == "__main__":
    main()
