"""What we add to the papers' models. To add one: a file, and a line in ADDITIONS."""

from hypercli.additions.averaging import Averaging
from hypercli.additions.base import Addition
from hypercli.additions.consistency import Consistency
from hypercli.additions.feature_dropout import FeatureDropout
from hypercli.additions.gate_evidence import GateEvidence
from hypercli.additions.known_labels import KnownLabels
from hypercli.additions.label_context import ContextHead, LabelContext
from hypercli.additions.memberships import MembershipFeatures
from hypercli.additions.neighbours import NeighbourFeatures
from hypercli.additions.relay import Relay
from hypercli.additions.robust_numbers import RobustNumbers
from hypercli.additions.root_features import RootFeatures
from hypercli.additions.screening import Screen
from hypercli.additions.self_loops import SelfLoops
from hypercli.additions.smoothing import Smoothing
from hypercli.additions.structure import StructureFeatures
from hypercli.additions.tfidf import TfIdf

# In the order in which they act. A name prefixes the addition's arrays in saved runs, so it never changes.
ADDITIONS: dict[str, type[Addition]] = {
    "gate_evidence": GateEvidence,
    "robust_numbers": RobustNumbers,
    "tfidf": TfIdf,
    "neighbour_features": NeighbourFeatures,
    "structure_features": StructureFeatures,
    "memberships": MembershipFeatures,
    "label_context": LabelContext,
    "self_loops": SelfLoops,
    "root_features": RootFeatures,
    "screen": Screen,
    "feature_dropout": FeatureDropout,
    "known_labels": KnownLabels,
    "relay": Relay,
    "context_head": ContextHead,
    "smoothing": Smoothing,
    "consistency": Consistency,
    "averaging": Averaging,
}
