"""This package serves HTTP: the page and its routes, the public API, and the bridges' protocol."""
