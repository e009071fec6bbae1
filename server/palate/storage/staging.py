"""An import's records, kept on this machine until all are known to be good."""

from palate.records import Record, decode_record, encode_record
from palate.storage.sqlite import Database

SCHEMA = "CREATE TABLE IF NOT EXISTS staged (id INTEGER PRIMARY KEY, record BLOB NOT NULL);"
IMPORT_COMMITTED = "import_committed"  # a fact: the staged records are on their way to the log


def stage(local: Database, record: Record) -> None:
    with local.transaction():
        local.sql.execute("INSERT INTO staged (record) VALUES (?)", (encode_record(record),))


def first_staged(local: Database) -> tuple[int, Record] | None:
    row = local.sql.execute("SELECT id, record FROM staged ORDER BY id LIMIT 1").get
    return row and (row[0], decode_record(row[1]))


def unstage(local: Database, last_id: int = 2**63 - 1) -> None:
    local.sql.execute("DELETE FROM staged WHERE id <= ?", (last_id,))
