"""Knowledge-graph files into records."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from palate.errors import InputError
from palate.ingest import rules
from palate.ingest.columns import GRAPH
from palate.ingest.tables import Workspace, load_source
from palate.records import Triples


def triple_records(work: Workspace, paths: Sequence[Path]) -> Iterator[Triples]:
    if work.options.replace_graph:
        work.summary.note("Dropped the triples of earlier imports.")
        yield Triples([], replaces=True)
    if not paths:
        return
    work.sql.execute("CREATE TABLE triples (head VARCHAR, relation VARCHAR, tail VARCHAR)")
    for path in paths:
        _add_file(work, path)
    for batch in work.batches("SELECT * FROM triples GROUP BY ALL ORDER BY min(rowid)"):
        work.good_rows += len(batch)
        yield Triples(batch)
    work.sql.execute("DROP TABLE triples")


def _add_file(work: Workspace, path: Path) -> None:
    source = load_source(work, path, GRAPH)
    if source.further:
        work.summary.note(f"{path}: ignored the columns {', '.join(source.further)}.")
    cells = [source.text(field) for field in GRAPH.ids]
    is_good = " AND ".join(f"strlen({cell}) BETWEEN 1 AND {rules.MAX_ID_BYTES}" for cell in cells)
    columns = ", ".join(cells)
    for batch in work.batches(
        f"SELECT line, {columns} FROM source WHERE NOT ({is_good}) ORDER BY line"
    ):
        for line, *names in batch:
            try:
                for name, field in zip(names, GRAPH.ids, strict=True):
                    rules.check_id(name, source.title(field))
            except InputError as error:
                source.bad_rows.add(line, error)
    work.sql.execute(
        f"INSERT INTO triples SELECT {columns} FROM source WHERE {is_good} ORDER BY line"
    )
    work.sql.execute("DROP TABLE source")
