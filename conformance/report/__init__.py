"""What becomes of results: terminal text, result files and pages."""
