import sys

from tensorkiln.cli import main

sys.exit(main())
