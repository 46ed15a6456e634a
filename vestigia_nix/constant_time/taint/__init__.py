"""The first instrument: follows secret bytes through one run, under valgrind's memcheck."""
