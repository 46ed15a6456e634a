from vestigia_nix.cli.main import main

main()
