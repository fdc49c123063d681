"""The report's size and time, beside the time of `predict` and `verify` on the same file."""

import tempfile
from pathlib import Path

from common import Dataset, fit, parser, print_table, run, seconds

THRESHOLDS = {"gmsc": 0.3, "compas": 0.5, "law": 0.8, "taiwan": 0.3, "houses": 13, "heloc": 0.5}
# Wide tables are slow to bound, and a part of one is the harder test of the report's fixed costs.
MOST_ROWS = {"taiwan": 2000, "heloc": 300}


def measure(dataset: Dataset, folder: Path) -> list[str]:
    data, scored, page = folder / "data.csv", folder / "scored.csv", folder / "report.html"
    rows = dataset.frame[: MOST_ROWS.get(dataset.name)]
    rows.to_csv(data, index=False)
    model = fit(dataset.split()[0], dataset.spec_path, folder / "model.json")
    threshold = ["--threshold", THRESHOLDS[dataset.name]]
    predict = seconds(lambda: run("predict", model, data, "-o", scored, *threshold))
    report = seconds(lambda: run("report", model, data, "-o", page, "--reference", data, *threshold))
    run("predict", model, data, "-o", scored, "--witness", *threshold)
    verify = seconds(lambda: run("verify", model, data, scored, *threshold))
    times = [f"{time:.2f}" for time in (predict, report, verify)]
    return [dataset.name, f"{len(rows):,}", *times, f"{page.stat().st_size / 1e6:.2f}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", default=list(THRESHOLDS), help="the datasets to use [default: all]")
    options = arguments.parse_args()
    header = ["Dataset", "Rows", "`predict`, s", "`report`, s", "`verify`, s", "Report, MB"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (measure(Dataset.load(options.data, name), Path(folder)) for name in options.names)
        print_table("Time and size", header, rows)


if __name__ == "__main__":
    main()
