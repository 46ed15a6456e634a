# The examples, as the flake's templates.
let
  template = path: description: {
    inherit path description;
    welcomeText = ''
      Run `git add .` if this is a git repository, then `nix build -L`.

      The input `vestigia` is `vestigia-nix`, a name that `etc/with-debian` resolves to its checkout. With a Nix of
      your own, replace it in `flake.nix` with the address that you took this template from.
    '';
  };
in
rec {
  default = c-library;
  c-library = template ./c-library "Checks that a C library runs in constant time";
  protocol = template ./protocol "Verifies a Verifpal model of a protocol";
  law = template ./law "Proves that a nonce counter never repeats";
  matrix = template ./matrix "Checks C code under several compilers, flags and architectures";
  makefile = template ./makefile "Checks a library with its own Makefile and assembly, for each compiler and target";
  libsrtp = template ./libsrtp "Proves that the replay windows of libsrtp accept no packet twice";
  wireguard = template ./wireguard "Audits WireGuard's handshake, nonces and primitives";
}
