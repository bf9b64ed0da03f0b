"""Ends the processes that have a marker. A keeper runs this when no relay is there to do it.

An older release's keeper may run this file, so keep its name and its argument.
"""

import sys

from runtimes.process import end_marked

if __name__ == "__main__":
    end_marked(lambda marker: marker == sys.argv[1])
