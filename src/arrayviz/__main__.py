"""`python -m arrayviz`."""

from arrayviz.cli import main

raise SystemExit(main())
