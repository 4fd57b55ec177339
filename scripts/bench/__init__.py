"""The benchmark beside other libraries. docs/performance.md has the method."""
