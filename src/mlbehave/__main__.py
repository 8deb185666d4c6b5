from mlbehave.tools.cli import main

raise SystemExit(main())
