"""The equations of one layer once its amplifiers have settled, from the values of its parts."""
