"""The explorer's four views."""
