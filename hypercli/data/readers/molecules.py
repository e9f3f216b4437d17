"""The Long Range Graph Benchmark's peptides: atoms are nodes, and bonds and smallest rings hyperedges."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

from hypercli.data.hypergraph import UNKNOWN, Hypergraph, Wholes, membership_of_lists
from hypercli.data.readers.pickles import read_pickle
from hypercli.data.splits import PARTS
from hypercli.errors import StorageError

TABLE, SPLITS = "peptide_multi_class_dataset.csv.gz", "splits_random_stratified_peptide.pickle"
# Each is one-hot, with a column for every value that occurs.
ATOM_PROPERTIES = (
    "GetAtomicNum", "GetChiralTag", "GetDegree", "GetFormalCharge", "GetTotalNumHs", "GetHybridization",
    "GetIsAromatic",
)  # fmt: skip


def read_peptides(folder: Path) -> Hypergraph:
    import pandas as pd

    table = pd.read_csv(folder / TABLE)
    parts = np.zeros(len(table), np.int8)
    splits = read_pickle(folder / SPLITS)
    for part in PARTS:
        parts[np.asarray(splits[part.name.lower()])] = part
    targets = np.array([json.loads(flags) for flags in table["labels"]], np.float32)
    return from_smiles(list(table["smiles"]), targets, parts)


def from_smiles(molecules: list[str], targets: np.ndarray, parts: np.ndarray) -> Hypergraph:
    try:
        from rdkit import Chem, rdBase
    except ImportError:
        raise StorageError(
            "Turning molecules into hypergraphs needs RDKit. Run `pip install rdkit`."
        ) from None

    getters = [getattr(Chem.Atom, name) for name in ATOM_PROPERTIES]
    atoms, blocks = [], []
    for smiles in molecules:
        with rdBase.BlockLogs():  # it would remark on lone hydrogen atoms
            molecule = Chem.MolFromSmiles(smiles)
        count = molecule.GetNumAtoms()
        atoms.append(
            np.array(
                [[int(get(atom)) for get in getters] for atom in map(molecule.GetAtomWithIdx, range(count))],
                np.int16,
            )
        )
        bonds = np.argwhere(np.triu(Chem.GetAdjacencyMatrix(molecule))).tolist()
        blocks.append(membership_of_lists([*bonds, *molecule.GetRingInfo().AtomRings()], count))
    members = sparse.block_diag(blocks, format="csr")
    features = sparse.hstack(
        [sparse.csr_array(values[:, None] == np.unique(values)) for values in np.vstack(atoms).T],
        "csr",
        np.float32,
    )
    edge_offsets, node_offsets = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0).T
    edge_ids, node_ids = (np.full(count, "", object) for count in members.shape)  # only molecules are named
    wholes = Wholes(node_offsets, edge_offsets, targets, parts, targets_are_flags=True)
    return Hypergraph(
        "", members, np.full(len(node_ids), UNKNOWN), (), node_ids, edge_ids, features, wholes=wholes
    )
