{
  description = "A stand-in for nixpkgs, made of Debian's packages";

  outputs = _: {
    lib = import ./lib;
    legacyPackages.x86_64-linux = import ./. { };
  };
}
