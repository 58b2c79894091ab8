"""The labels that the reader adds, so that rules can refer to what Kubernetes keeps in other fields."""

PREFIX = "cosa-lattice/"
YES = "true"

# Of nodes.
RENAMED_NODE = f"{PREFIX}node"
"""A node's own label `node`. In rules, that word is the node's name."""
SHARING = f"{PREFIX}sharing"
SHARED_RESOURCE = f"{PREFIX}shared-resource"
PODS_PER_CARD = f"{PREFIX}pods-per-card"
CARD_MEMORY = f"{PREFIX}card-memory"
CARD_CORES = f"{PREFIX}card-cores"
CARD_TYPE = f"{PREFIX}card-type"
VOLUMES_OF = f"{PREFIX}volumes-of-"
TIER = f"{PREFIX}tier-"

# Of pods.
NAMESPACE = f"{PREFIX}namespace"
PORT = f"{PREFIX}port-"
TERMINATING = f"{PREFIX}terminating"
NOMINATED = f"{PREFIX}nominated"
CLAIM = f"{PREFIX}claim"
"""Work with this label, or with `NOMINATED`, holds room for a pod, and is no pod itself."""
PRIORITY_CLASS = f"{PREFIX}priority-class"
DEADLINE = f"{PREFIX}deadline"
BEST_EFFORT = f"{PREFIX}best-effort"
CROSS_NAMESPACE = f"{PREFIX}cross-namespace"
NO_CONTROLLER = f"{PREFIX}no-controller"
