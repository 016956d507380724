"""The inner loops in C: `compiler` builds them, and `library` calls them."""
