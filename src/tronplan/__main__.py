import sys

from tronplan.cli import main

sys.exit(main())
