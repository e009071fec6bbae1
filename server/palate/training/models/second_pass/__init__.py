"""The networks that score the trees' best candidates again."""
