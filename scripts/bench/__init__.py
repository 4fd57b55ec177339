"""The benchmark beside other libraries. docs/peers.md has the method."""
