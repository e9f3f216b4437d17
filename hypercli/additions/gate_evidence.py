"""Tell BHyGNN's gates how much each member looks as if it belongs in its hyperedge."""

from dataclasses import replace

from pydantic import Field
from scipy import sparse

from hypercli.additions.base import Arrays, Transform
from hypercli.features.evidence import Evidence, fit_evidence
from hypercli.features.view import View
from hypercli.nn.bhygnn import BHyGNN
from hypercli.settings import Settings


class GateEvidence(Transform):
    class Config(Settings):
        gate_evidence: float = Field(
            0.0,
            ge=0,
            le=1e3,
            description="The weight that the gates give to an estimate of how well a member fits its "
            "hyperedge; 0 turns it off.",
        )

    models = BHyGNN

    def fit(self, view: View) -> Arrays:
        return fit_evidence(view.hypergraph.members, self._cues(view))._asdict()

    def apply(self, view: View, fitted: Arrays) -> View:
        evidence = Evidence(**fitted).score(view.hypergraph.members, self._cues(view))
        return replace(
            view, extras={**view.extras, "gate_prior": self.config.gate_evidence * evidence[:, None]}
        )

    def _cues(self, view: View) -> sparse.csr_array:
        """Without noisy features, which are made from the labels."""
        return view.features.as_sparse()[:, : view.features.width - (self.config.feature_dim or 0)]
