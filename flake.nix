{
  description = "Breaks services and AI agents on purpose, on real hosts, and proves what happened";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      forEachSystem = lib.genAttrs [
        "x86_64-linux"
        "aarch64-linux"
      ];
    in
    {
      packages = forEachSystem (system: rec {
        myrmex = nixpkgs.legacyPackages.${system}.callPackage ./deploy/nix/package.nix { };
        default = myrmex;
      });

      apps = forEachSystem (
        system:
        lib.mapAttrs (name: _: {
          type = "app";
          program = "${self.packages.${system}.myrmex}/bin/${name}";
        }) (lib.importJSON ./package.json).bin
      );

      nixosModules.default = ./deploy/nix/module.nix;
    };
}
