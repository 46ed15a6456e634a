"""What is read from ELF files: segments, symbols, source lines and instructions."""
