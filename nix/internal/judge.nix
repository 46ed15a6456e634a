# The command that runs judge.py.
{ toolchain }: "${toolchain.python} -IS ${./judge.py}"
