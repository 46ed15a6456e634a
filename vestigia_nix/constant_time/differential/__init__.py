"""The second instrument: compares runs with different secrets, recorded under QEMU."""
