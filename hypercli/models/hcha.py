"""HCHA: Bai, Zhang and Torr, "Hypergraph Convolution and Hypergraph Attention" (2021).

The convolution alone, as in the papers' baseline rows: its attention needs hyperedges that have features.
"""

import torch.nn.functional as F
from torch import Tensor

from hypercli.models.hgnn import HGNN
from hypercli.ops import Affine, Incidence, row_mean


class HCHA(HGNN):
    """Z' = Dropout(ELU(Dv^-1 H De^-1 Hᵀ Z Θ + b))"""

    def smoothed(self, H: Incidence, z: Tensor) -> Tensor:
        return row_mean(H, row_mean(H.T, z))

    def activation(self, z: Affine) -> Tensor:
        return self.dropout(F.elu(z.value()))
