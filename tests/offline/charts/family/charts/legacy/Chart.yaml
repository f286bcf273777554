# An old chart, which its parent does not list.
name: legacy
version: 0.0.1
