"""The workbench in the browser: a thin layer over the library."""
