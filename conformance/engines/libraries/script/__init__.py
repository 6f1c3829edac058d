"""Stand-alone scripts, which show a library's failure without this package.

`trial`, `judge` and the two `*_arrays` modules import nothing of ours: a script holds copies of their functions.
"""

from conformance.engines.libraries.script.spelling import comment
from conformance.engines.libraries.script.writer import Case, has_script, write_script

__all__ = ["Case", "comment", "has_script", "write_script"]
