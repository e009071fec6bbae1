"""The second-pass models beside established libraries' own."""
