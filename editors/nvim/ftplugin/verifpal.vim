setlocal commentstring=//\ %s noexpandtab
