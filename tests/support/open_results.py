"""Open a results file in each of the usual data tools, and print what each one sees."""

import sys

import datasets
import duckdb
import pandas
import polars
import pyarrow.parquet


def main(path):
    tables = {
        "pyarrow": pyarrow.parquet.read_table(path).to_pylist(),
        "pandas": pandas.read_parquet(path).to_dict("records"),
        "polars": polars.read_parquet(path).to_dicts(),
        "duckdb": duckdb.read_parquet(path).df().to_dict("records"),
        "datasets": datasets.Dataset.from_parquet(path).to_list(),
    }
    for tool, rows in tables.items():
        passing = sum(row["verdict"] == "pass" for row in rows)
        print(f"{tool}: {len(rows)} rows, {len(rows[0])} columns, {passing} pass")


if __name__ == "__main__":
    main(sys.argv[1])
