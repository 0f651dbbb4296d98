# Builds Myrmex from a checkout. Each dependency is fetched by the hash that package-lock.json has for it.
{
  lib,
  stdenv,
  fetchurl,
  coreutils,
  nodejs_24,
}:
let
  manifest = lib.importJSON ../../package.json;
  node = "${nodejs_24}/bin/node";
  cpu = if stdenv.hostPlatform.isAarch64 then "arm64" else "x64";

  isWanted =
    path: locked:
    lib.hasInfix "node_modules/" path
    && lib.elem "linux" (locked.os or [ "linux" ])
    && lib.elem "glibc" (locked.libc or [ "glibc" ])
    && lib.elem cpu (locked.cpu or [ cpu ]);

  # The lock names no registry, which importNpmLock would need.
  tarballOf =
    path: locked:
    let
      name = locked.name or (lib.last (lib.splitString "node_modules/" path));
    in
    fetchurl {
      url = "https://registry.npmjs.org/${name}/-/${baseNameOf name}-${locked.version}.tgz";
      hash = locked.integrity;
    };

  # No dependency needs its install script, so unpacking is all that npm would do.
  unpack =
    path: locked:
    if locked.link or false then
      ''mkdir -p ${dirOf path} && ln -s "$PWD/${locked.resolved}" ${path}''
    else
      "mkdir -p ${path} && tar -xzf ${tarballOf path locked} -C ${path} --strip-components=1 --delay-directory-restore && chmod -R u+rwX ${path}";

  dependencies = lib.filterAttrs isWanted (lib.importJSON ../../package-lock.json).packages;
in
stdenv.mkDerivation {
  pname = manifest.name;
  inherit (manifest) version;

  src = builtins.path {
    name = "source";
    path = ../..;
    filter = path: _: !lib.elem (baseNameOf path) [ ".git" "dist" "node_modules" ];
  };

  # As a variable it would come near the kernel's limit for one.
  unpackDependencies = lib.concatStringsSep "\n" (lib.mapAttrsToList unpack dependencies);
  passAsFile = [ "unpackDependencies" ];

  # Commands are looked for only in fixed folders, and NixOS keeps its programs in none of those.
  postPatch = ''
    substituteInPlace packages/allowlist/src/policy/allowlist.ts apps/trial/src/base/find-program.ts \
      --replace-fail "'/usr/local/sbin'," "'/run/current-system/sw/bin', '/usr/local/sbin',"
  '';

  buildPhase = ''
    runHook preBuild
    source "$unpackDependenciesPath"
    ${node} scripts/build.mjs
    runHook postBuild
  '';

  installPhase = ''
    runHook preInstall
    home=$out/lib/myrmex
    mkdir -p $home/node_modules $out/bin $out/lib/systemd/system
    cp -r --parents package.json ${lib.escapeShellArgs manifest.files} $home
    cp -r node_modules/better-sqlite3 $home/node_modules
    find $home/node_modules/better-sqlite3/prebuilds -type f ! -name 'linux*-${cpu}.node' -delete

    for name in ${toString (lib.attrNames manifest.bin)}; do
      substituteInPlace $home/dist/$name.cjs --replace-fail '#!/usr/bin/env node' '#!${node}'
      ln -s $home/dist/$name.cjs $out/bin/$name
    done
    # An agent that changes its user needs this beside it.
    $out/bin/myrmex-agent launcher >$home/dist/myrmex-launcher
    chmod +x $home/dist/myrmex-launcher

    substitute deploy/systemd/myrmex-gateway.service $out/lib/systemd/system/myrmex-gateway.service \
      --replace-fail '/usr/bin/env myrmex-gateway' $out/bin/myrmex-gateway \
      --replace-fail '/bin/kill' ${coreutils}/bin/kill
    substitute deploy/systemd/myrmex-agent.service $out/lib/systemd/system/myrmex-agent.service \
      --replace-fail '/usr/bin/env node' ${node} \
      --replace-fail '/opt/myrmex' $home/dist \
      --replace-fail '/bin/kill' ${coreutils}/bin/kill
    runHook postInstall
  '';

  # The scripts under examples/ and deploy/ are for copying to other hosts. SQLite's addon needs only libraries that
  # Node.js has loaded already.
  dontFixup = true;

  doInstallCheck = true;
  installCheckPhase = ''
    $out/bin/myrmex-gateway init --dir "$TMPDIR/gateway"
  '';

  meta = {
    inherit (manifest) description;
    mainProgram = "myrmex";
    platforms = [
      "x86_64-linux"
      "aarch64-linux"
    ];
  };
}
