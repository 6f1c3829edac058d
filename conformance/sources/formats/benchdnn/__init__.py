"""oneDNN's benchdnn: descriptors, options and batch files."""
