import shlex
import sys

from tests.devices.stand_in import environment

for name, value in environment(sys.argv[1:] or ["gfx942"]).items():
    print(f"export {name}={shlex.quote(value)}")
