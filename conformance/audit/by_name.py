"""The engines of the named faults, controls and lengths, for `--engine path/to/by_name.py:NAME`."""

from conformance.audit import controls, faults, lengths

globals().update(
    (engine.name, engine)
    for part in (controls, faults, lengths)
    for specimen in part.specimens()
    for engine in (specimen.engine, specimen.twin)
    if engine
)
