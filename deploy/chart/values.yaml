# docs/operating/installing.md explains these.

image:
  repository: "" # Required: where you pushed the image
  tag: "" # The chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: a Secret in the release's namespace, each of whose keys becomes a setting. It needs APP_ID, PRIVATE_KEY
# and WEBHOOK_SECRET. Add GITHUB_CLIENT_ID and GITHUB_CLIENT_SECRET for signing in to the pages.
existingSecret: ""

publicUrl: "" # SLIPWAY_PUBLIC_URL. With an Ingress, its address by default
admins: [] # SLIPWAY_ADMINS
allowedRepos: [] # SLIPWAY_ALLOWED_REPOS. The App's owner by default
shadow: [] # SLIPWAY_SHADOW: repositories that Slipway only watches
env: {} # Any other setting that isn't secret, such as SLIPWAY_MAX_PODS
registryAuthSecret: "" # A kubernetes.io/dockerconfigjson Secret, for looking images up

# The grants file. A change restarts the pods.
grants:
  repositories: {}

jobs:
  namespace: slipway-jobs
  createNamespace: true
  podSecurity: baseline # Of the namespace, if the chart creates it

staging:
  # A Secret whose key `kubeconfig` has a context for each other cluster to stage on. It takes no rights here.
  kubeconfigSecret: ""
  # Stage on this cluster. The rights that this takes are as good as cluster-admin.
  onThisCluster: false
  clusterKinds: [] # Cluster-scoped kinds that it may stage here, such as CustomResourceDefinition
  apiGroups: [] # Groups of the custom resources that it may stage here, such as cert-manager.io

# Throwaway clusters, as docs/using/clusters.md explains. Without `grants.clusterTemplates`, every repository gets vCluster.
clusters:
  enabled: false # It takes the rights of `staging.onThisCluster`, and so turns that on too
  apiGroups: [] # Groups of the custom resources that templates make, such as cluster.x-k8s.io

# The one pod's volume. Not used when split.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# Separate web and worker Deployments. They need REDIS_URL in the Secret, and one of the two places for results.
split:
  enabled: false
  webReplicas: 2
  workerReplicas: 2

results:
  bucket: "" # Needs a workload identity, or SLIPWAY_S3_ACCESS_KEY_ID and SLIPWAY_S3_SECRET_ACCESS_KEY in the Secret
  existingClaim: "" # A ReadWriteMany claim

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

metrics:
  enabled: true
  port: 9090

# Who may call the pods of the release's namespace. docs/operating/security.md explains it, and what jobs may reach.
networkPolicy:
  enabled: true
  wholeNamespace: true # Also pods that aren't the chart's, such as your Redis. Turn it off in a shared namespace
  webFrom: [] # NetworkPolicy peers for webhooks and pages, such as your Ingress controller. Anyone by default
  metricsFrom: [] # The same for metrics. By default, pods of any namespace but those of jobs and environments

serviceAccount:
  annotations: {} # Such as eks.amazonaws.com/role-arn

resources:
  requests: { cpu: 100m, memory: 512Mi }
  limits: { memory: 2Gi }

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
sidecars: []

# For every Slipway container, such as a private CA that env.NODE_EXTRA_CA_CERTS names.
extraVolumes: []
extraVolumeMounts: []
