from calor.cli import main

raise SystemExit(main())
