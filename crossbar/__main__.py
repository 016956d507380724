"""`python -m crossbar`."""

from crossbar.cli import main

raise SystemExit(main())
