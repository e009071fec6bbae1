"""Each author's items, as a chain from the newest. Only the catalogue's one writer adds to it."""

from libc.stdint cimport int32_t, int64_t

from palate._ext.layout cimport RELATION_BITS, Post, Slot
from palate._ext.tables cimport Tables, check_rows, slot_of

cdef enum:
    # An older post than this is put roughly in place, so that a backfill stays linear.
    MAX_STEPS = 256

AUTHOR_MASK = ~RELATION_BITS


def add_posts(Tables tables not None, const int32_t[::1] rows, const int64_t[::1] created):
    """Quickest when they come oldest first. An entry that an item has outlived is harmless."""
    cdef Py_ssize_t i, _step
    cdef int64_t author
    cdef int32_t number, older
    cdef Slot *slot
    cdef Post *newer
    check_rows(tables, rows, created.shape[0])
    if tables.totals.posts + created.shape[0] > tables.post_capacity:
        raise ValueError("no room for the posts")
    for i in range(created.shape[0]):
        author = tables.items[rows[i]].author
        slot = slot_of(tables.authors, tables.author_mask, author >> 4)
        if not slot.row_after and tables.totals.authors >= <int64_t>tables.author_mask:
            raise ValueError("no room for the authors")
        newer, older = NULL, slot.row_after - 1
        for _step in range(MAX_STEPS):
            if older < 0 or tables.posts[older].created <= created[i]:
                break
            newer, older = tables.posts + older, tables.posts[older].older
        number = tables.totals.posts
        tables.posts[number] = Post(created[i], rows[i], older)
        tables.totals.posts += 1
        if newer:
            newer.older = number
        else:
            tables.totals.authors += not slot.row_after
            slot.key = author >> 4
            slot.row_after = number + 1


def copy_authors(Tables tables not None, const int64_t[::1] keys, const int64_t[::1] heads):
    """Fill an empty table with the slots in use in another."""
    cdef Py_ssize_t i
    if keys.shape[0] != heads.shape[0] or keys.shape[0] > <int64_t>tables.author_mask:
        raise ValueError("no room for the authors")
    for i in range(keys.shape[0]):
        slot_of(tables.authors, tables.author_mask, keys[i])[0] = Slot(keys[i], heads[i])
