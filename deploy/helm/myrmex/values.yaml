# No images are published. Build them from deploy/docker, and push them to a registry of your own.
imagePullSecrets: []

gateway:
  # Turn it off to run only agents, for a gateway elsewhere.
  enabled: true
  image: myrmex-gateway:0.1.0
  # More than one need databaseSecret. Each has its own key and volume, and joins the others by itself.
  replicas: 1
  # A Secret with the keys "url", of a PostgreSQL database, and "join_secret", of at least 32 random characters.
  # Without it the state lies in SQLite. Once it is set, a gateway that has such state moves it.
  databaseSecret: ""
  # The address that join tokens carry. By default, that of the Service within the cluster.
  publicUrl: ""
  serviceType: ClusterIP
  # A Secret of type kubernetes.io/tls. Without it the gateway makes a certificate, which agents pin.
  tlsSecret: ""
  # A Secret whose keys become variables, for "env:NAME" in config.
  envSecret: ""
  storage: 10Gi
  storageClass: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  networkPolicy:
    # It lets the gateways reach each other, DNS and what is listed here, and nothing else.
    enabled: false
    # Who may connect, as a NetworkPolicy's "from". If it is empty, anyone may.
    clients: []
    # Where PostgreSQL is, as a NetworkPolicy's "to".
    database: []
    databasePort: 5432
    # More rules. Receivers of alerts, models and git servers each need one.
    egress: []
  # Keys of the gateway's config.
  config:
    metrics_enabled: true
    metrics_poll_seconds: 60

agent:
  enabled: true
  image: myrmex-agent:0.1.0
  # A Secret that holds, under each node's name, a join token for the agent of that name. You make it.
  joinSecret: myrmex-join
  envSecret: ""
  # Runs as root among the node's processes and in its network, with CAP_KILL, CAP_NET_ADMIN and
  # CAP_SYS_RESOURCE, and with no AppArmor profile.
  # Without it, faults reach no further than the agent's own pod.
  hostAccess: false
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  resources:
    # Unless you set it, cpu is 10m, or 500m with hostAccess. A CPU fault competes with other pods by this request.
    requests: { memory: 96Mi }
  # Keys of the agent's config, but for those of its identity.
  config:
    allowed_commands: []
