"""A web page that shows a running server, and the process that relays its calls."""
