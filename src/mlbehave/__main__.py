from mlbehave.commands.main import main

raise SystemExit(main())
