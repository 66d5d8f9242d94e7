"""The viewer in the browser, for a live run and for a recording."""
