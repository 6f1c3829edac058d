"""Other tools' ways to write a convolution, one module each."""
