"""What four reasons add to the time of `predict`, on one thread."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from common import Dataset, fit, parser, print_table, run, side_by_side, write


def measure(dataset: Dataset, rows: int, folder: Path) -> Iterator[object]:
    train, test = dataset.split()
    model = fit(train[:rows], dataset.spec_path, folder / "model.json")
    table = write(test.sample(rows, replace=True, random_state=0), folder / "rows.parquet")
    predict = partial(run, "predict", model, table, "--threshold", 0.3, "--threads", 1, "-o", folder / "scored.parquet")
    yield dataset.name
    for options in [["--no-bounds"], ["--decide-only"]]:
        plain, with_reasons = side_by_side(
            {count: partial(predict, *options, "--reasons", count) for count in "04"}, 3
        ).values()
        yield from (f"{plain:.3f}", f"{with_reasons / plain:.2f}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=100_000, help="drawn from the test rows")
    options.add_argument("--specs", nargs="+", default=["gmsc", "taiwan", "heloc", "telco"])
    arguments = options.parse_args()
    header = ["Spec", "--no-bounds, s", "With reasons, ×", "--decide-only, s", "With reasons, ×"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            list(measure(Dataset.load(arguments.data, name), arguments.rows, Path(folder))) for name in arguments.specs
        )
        print_table("The cost of reasons", header, rows)


if __name__ == "__main__":
    main()
