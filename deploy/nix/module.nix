# Runs the gateway and the agent on NixOS, under the units in deploy/systemd. The layout is that of install-agent.sh.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (config.services.myrmex) package gateway agent;
  json = pkgs.formats.json { };
  merge = "${pkgs.jq}/bin/jq --slurp add";

  daemonOptions = name: {
    enable = lib.mkEnableOption "the Myrmex ${name}";
    settings = lib.mkOption {
      inherit (json) type;
      default = { };
      description = "Keys of the ${name}'s config. Every user can read the Nix store, so give each secret as a reference.";
    };
    environmentFile = lib.mkOption {
      type = lib.types.nullOr lib.types.str;
      default = null;
      description = "A file of variables, such as those for env: and vault: references.";
    };
  };

  serviceOf = daemon: prepare: {
    wantedBy = [ "multi-user.target" ];
    serviceConfig = {
      ExecStartPre = prepare;
      EnvironmentFile = lib.optional (daemon.environmentFile != null) daemon.environmentFile;
    };
  };

  initFlags = lib.concatMap (
    key:
    lib.optionals (gateway.settings ? ${key}) [
      "--${lib.replaceStrings [ "_" ] [ "-" ] key}"
      gateway.settings.${key}
    ]
  ) [ "gateway_id" "http_addr" "public_url" "database_url" ];

  # What "init" or "join" wrote is kept apart, so that a key that leaves the settings goes back to that.
  prepareGateway = pkgs.writeShellScript "prepare-myrmex-gateway" ''
    set -eu
    cd /var/lib/myrmex-gateway
    if [ ! -e first_config.json ]; then
      [ -e gateway_config.json ] || ${package}/bin/myrmex-gateway init ${lib.escapeShellArgs initFlags}
      mv gateway_config.json first_config.json
    fi
    ${merge} first_config.json ${json.generate "myrmex-gateway.json" gateway.settings} >gateway_config.json
  '';

  agentSettings = {
    private_key_path = "/var/lib/myrmex-agent/host_key";
    audit_log_path = "/var/lib/myrmex-agent/audit.log";
  }
  // agent.settings;

  # The allowlist goes to root and the key to myrmex-keeper, so that no command that the agent runs can touch either.
  prepareAgent = pkgs.writeShellScript "prepare-myrmex-agent" ''
    set -eu
    state=/var/lib/myrmex-agent
    install -d -m 755 /etc/myrmex
    cd /etc/myrmex
    if [ ! -e joined_config.json ]; then
      [ -e $state/agent_config.json ] ||
        ${package}/bin/myrmex-agent join - --dir $state <${lib.escapeShellArg agent.joinTokenFile}
      install -d -m 700 -o myrmex-agent -g myrmex-agent $state/home $state/trials
      chown -h myrmex-keeper:myrmex-keeper $state/host_key*
      chmod 710 $state
      chown myrmex-keeper:myrmex-agent $state
      mv $state/agent_config.json joined_config.json
    fi
    install -m 640 -g myrmex-keeper /dev/null agent_config.json.new
    ${merge} joined_config.json ${json.generate "myrmex-agent.json" agentSettings} >agent_config.json.new
    mv agent_config.json.new agent_config.json
  '';

  account = name: home: {
    users.${name} = {
      isSystemUser = true;
      group = name;
      inherit home;
    };
    groups.${name} = { };
  };
in
{
  imports = [
    (lib.mkRemovedOptionModule [ "services" "myrmex-hive" ] ''
      Use services.myrmex.gateway or services.myrmex.agent, with the config's keys under "settings".
    '')
  ];

  options.services.myrmex = {
    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = lib.literalMD "this checkout, built with the system's nixpkgs";
      description = "The package with Myrmex's commands and units.";
    };
    gateway = daemonOptions "gateway";
    agent = daemonOptions "agent" // {
      joinTokenFile = lib.mkOption {
        type = lib.types.str;
        description = ''A file with the token from "myrmex agent enroll". It is read only until the host has joined.'';
      };
    };
  };

  config = lib.mkMerge [
    (lib.mkIf (gateway.enable || agent.enable) {
      environment.systemPackages = [ package ];
      systemd.packages = [ package ];
    })
    (lib.mkIf gateway.enable {
      users = account "myrmex-gateway" "/var/lib/myrmex-gateway";
      systemd.services.myrmex-gateway = serviceOf gateway "${prepareGateway}";
    })
    (lib.mkIf agent.enable {
      users = lib.mkMerge [
        (account "myrmex-agent" "/var/lib/myrmex-agent/home")
        (account "myrmex-keeper" "/var/empty")
      ];
      # With "+", it runs as root and outside the unit's sandbox.
      systemd.services.myrmex-agent = serviceOf agent "+${prepareAgent}";
    })
  ];
}
