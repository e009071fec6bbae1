"""The least that could do each command's job: `python -m bench.wide.commands_floors NAME PATH...`.

Each imports its own libraries, so that it pays for those and no others.
"""

import os
import shutil
import sys
from pathlib import Path


def load_files(files: str, database: str) -> None:
    import duckdb

    with duckdb.connect(database) as sql:
        for path in Path(files).glob("*.csv"):
            sql.execute(f"CREATE OR REPLACE TABLE {path.stem} AS FROM read_csv(?)", [str(path)])


def write_parquet(database: str, folder: str) -> None:
    import duckdb

    with duckdb.connect(database) as sql:
        sql.execute(f"EXPORT DATABASE '{folder}' (FORMAT parquet, COMPRESSION zstd)")


def als(files: str) -> None:
    import duckdb
    import numpy as np
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    query = "SELECT hash(user_id) AS users, hash(item_id) AS items FROM read_csv(?)"
    pairs = duckdb.execute(query, [f"{files}/events.csv"]).fetchnumpy()
    users, items = (np.unique(column, return_inverse=True)[1] for column in pairs.values())
    matrix = csr_matrix((np.ones(len(users), np.float32), (users, items)))
    with threadpool_limits(1, "blas"):
        AlternatingLeastSquares(64, iterations=12).fit(matrix, show_progress=False)


def als_and_rows(files: str, rows: str) -> None:
    import duckdb

    als(files)
    duckdb.read_parquet(rows).write_parquet(f"{rows}.copy", compression="zstd")


def als_and_trees(files: str, rows: str, trees: str) -> None:
    """XGBoost's own ranking objective, on the very rows that Palate trains on."""
    import duckdb
    import numpy as np
    import xgboost

    als(files)
    columns = duckdb.read_parquet(rows).select("* EXCLUDE (item_id)").fetchnumpy()
    requests, labels, _, _, *features = (np.ma.filled(c, np.nan) for c in columns.values())
    matrix = xgboost.QuantileDMatrix(np.column_stack(features), labels, qid=requests, max_bin=128)
    parameters = {"objective": "rank:ndcg", "max_depth": 6, "max_bin": 128, "colsample_bytree": 0.5}
    xgboost.train(parameters, matrix, int(trees))


def copy_folder(source: str, target: str) -> None:
    for path in Path(shutil.copytree(source, target)).rglob("*"):
        os.fsync(descriptor := os.open(path, os.O_RDONLY))
        os.close(descriptor)


def vacuum(data: str) -> None:
    import apsw

    for path in Path(data).glob("*.db"):
        apsw.Connection(str(path)).execute("VACUUM")


def checksums(folder: str) -> None:
    import hashlib

    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def read_log(data: str) -> None:
    import apsw
    from msgspec import msgpack

    for (record,) in apsw.Connection(f"{data}/palate.db").execute("SELECT record FROM log"):
        msgpack.decode(record)


def empty_call(address: str) -> None:
    import grpc

    with grpc.insecure_channel(address) as channel:
        channel.unary_unary("/palate.v1.FeedService/GetFeed", bytes)(b"")


def load_model(name: str) -> None:
    from transformers import AutoModel

    AutoModel.from_pretrained(name)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
