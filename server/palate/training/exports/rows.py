"""The ranker's training rows, as Parquet."""

from pathlib import Path

import numpy as np

from palate._ext.features import FEATURES
from palate.errors import InputError
from palate.progress import Say
from palate.training.examples import is_checked
from palate.training.exports.tables import check_target, write_parquet
from palate.training.train import training_rows

_OFFSET = (
    "Add it to the score while training (base_margin, init_score), and never use it as a feature. "
    "It is the log of how many candidates the row stands for, and of any head start that it had."
)


def export_rows(data: Path, target: Path, say: Say = print) -> None:
    check_target(target)
    examples, item_ids = training_rows(data, say)
    if not len(examples.users):
        raise InputError("the log has too few likes to make training rows; import more events")
    real = np.isfinite(examples.offsets)
    requests, places = np.nonzero(real)
    columns = {
        "request": requests.astype(np.int32),
        "label": (places == 0).astype(np.int32),
        "offset": examples.offsets[real],
        "validation": is_checked(examples.users)[requests],
        "item_id": np.array([*item_ids, None], object)[examples.rows[real]],
    }
    columns |= {name: examples.features[..., place][real] for place, name in enumerate(FEATURES)}
    write_parquet(target, columns, "* REPLACE (item_id::VARCHAR AS item_id)", {"offset": _OFFSET})
    say(
        f"Wrote {len(requests):,} rows of {len(examples.users):,} requests to {target}. "
        f"The {len(FEATURES)} features follow item_id; `offset` is a base margin, not a feature."
    )
