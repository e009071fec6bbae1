"""Graph files, read back as training reads them."""

import gzip

import pytest

from palate.records import Erasure, Triples, key_of
from palate.state.compaction import compact
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.dataset import read_dataset
from tests.import_folder import Folder, delimited

HEADER = "head,relation,tail\n"


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def triples(folder):
    return list(read_dataset(open_store(folder.data)).triples)


def test_every_format_and_spelling_is_read(folder):
    said = folder.load(
        graph=[
            'Tail;Head;Relation;weight\n"Smith; Jo";007;director;1\n',
            '{"subject": 7, "predicate": "sequel of", "object": "007"}\n',
            gzip.compress(b"head_id:token\trelation_id:token\ttail_id:token\nNA\tin\t7.0\n"),
            folder.parquet("SELECT 1 AS source, 'cites' AS type, 2 AS target"),
        ]
    )
    assert triples(folder) == [
        ("007", "director", "Smith; Jo"),
        ("7", "sequel of", "007"),
        ("NA", "in", "7.0"),
        ("1", "cites", "2"),
    ]
    assert "Imported 4 triples." in said and "ignored the columns weight" in said


def test_other_columns_can_be_named(folder):
    folder.load("--column", "head=film", "--column", "tail=who", graph="who,film,rel\nJo,a,star\n")
    assert triples(folder) == [("a", "star", "Jo")]


def test_a_file_without_a_header_says_what_to_add(folder):
    said = folder.refuse(graph="749\tfilm.writer\t2347\n1410\tfilm.language\t2348\n")
    assert "start the file with a header that names head, relation and tail" in said


def test_repeats_count_once(folder):
    assert "Imported 2 triples." in folder.load(graph=HEADER + "a,r,b\nb,r,a\na,r,b\n")
    folder.load(graph=HEADER + "a,s,b\na,r,b\n")
    assert triples(folder) == [("a", "r", "b"), ("b", "r", "a"), ("a", "s", "b")]


def test_a_graph_is_replaced_or_dropped_but_not_by_a_bad_file(folder):
    folder.load(graph=HEADER + "a,r,b\n")
    rows = [(f"e{row}", "r", "b") for row in range(5000)]
    folder.load("--replace-graph", graph=HEADER + delimited(rows))
    folder.refuse("--replace-graph", graph=HEADER + "a,,b\n")
    assert triples(folder) == rows and len(folder.records(Triples)) > 3
    assert "Dropped the triples" in folder.load("--replace-graph")
    assert triples(folder) == []


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,,b", "line 3: relation is empty"), (f"a,r,{'x' * 513}", "line 3: tail has 513 bytes")],
)
def test_a_bad_row_stops_the_import_or_is_skipped(folder, row, message):
    text = f"{HEADER}a,r,b\n{row}\n"
    assert message in folder.refuse(graph=text)
    assert message in folder.load("--skip-bad-rows", graph=text)
    assert triples(folder) == [("a", "r", "b")]


def test_compaction_keeps_the_graph(folder):
    folder.load(graph=HEADER + "a,r,b\n", events="user_id,item_id\nann,a\n")
    write(open_store(folder.data), Erasure(key_of("ann"), 1))
    compact(folder.data, vacuum=False)
    dataset = read_dataset(open_store(folder.data))
    assert list(dataset.triples) == [("a", "r", "b")] and not len(dataset.events())
