"""Speed targets, each with its peer measured in the same run. See docs/performance.md."""
