"""A node's groups as features: which they are, the words in their names, and their singular vectors."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy import sparse
from threadpoolctl import threadpool_limits

from hypercli.additions.base import Arrays, Transform, scale_of, standardised
from hypercli.additions.tfidf import rarity, unit_rows
from hypercli.data.arrays import Integers, hashes, one_hot, positions
from hypercli.data.hypergraph import Hypergraph
from hypercli.features.view import View
from hypercli.settings import Settings

MOST_GROUPS = 100_000
MOST_WORDS = 3000
WORD = r"[^\W\d_]{2,}"


class MembershipFeatures(Transform):
    """Other data may rename or reorder groups, or number other ones alike. So a group is found again by the
    members that training knew or, where those have changed, by its name together with one of them."""

    class Config(Settings):
        membership_features: bool = Field(
            False, description="Whether a node gets an input column for each hyperedge that it is in."
        )
        group_labels: int = Field(
            0,
            ge=0,
            description="The fewest training labels that a hyperedge needs to count for "
            "`membership_features` and `spectral_features`.",
        )
        group_words: bool = Field(
            False,
            description="Whether a node gets the recurring words in the names of its hyperedges as input.",
        )
        spectral_features: int = Field(
            0,
            ge=0,
            le=1024,
            description="The number of input columns that place a node along the leading singular vectors "
            "of the memberships.",
        )

    adds, uses_hypergraph = "memberships", True

    def fit(self, view: View) -> Arrays:
        graph = view.groups
        labelled = view.unmuted(view.hypergraph.members.astype(np.int32)) @ view.shown_targets().is_known
        # Where teams were labelled whole, a column for a team would only be learnt by heart.
        least = max(self.config.group_labels, view.muted is not None)
        eligible = np.flatnonzero((graph.sizes > 1) & (labelled >= least))
        groups = np.sort(eligible[np.argsort(-graph.sizes[eligible], kind="stable")[:MOST_GROUPS]])
        members = graph.members[groups]
        fitted = {
            "nodes": graph.node_hashes,
            "names": hashes(graph.edge_ids[groups]),
            "anchors": graph.node_hashes[members.indices[members.indptr[:-1]]],
            "signatures": members.astype(np.uint64) @ graph.node_hashes,
            "rarity": rarity(members.T.tocsr()),
        }
        if self.config.group_words:
            words, present = _words(view.hypergraph, None)
            fitted |= {
                "words": np.frombuffer(" ".join(words).encode(), np.uint8),
                "word_rarity": rarity(present),
            }
        if count := min(self.config.spectral_features, len(groups), graph.num_nodes):
            from sklearn.utils.extmath import randomized_svd

            rows = unit_rows(view.hypergraph.members[groups].T.tocsr(), fitted["rarity"])
            with threadpool_limits(1, "blas"):  # its many small products only lose by threads
                fitted["axes"] = randomized_svd(rows, count, n_iter=3, random_state=0)[2].T
            fitted |= scale_of(rows @ fitted["axes"])
        return fitted

    def apply(self, view: View, fitted: Arrays) -> View:
        graph, x = view.hypergraph, view.features
        found = _found_again(view.groups, fitted)
        picks = one_hot(found, graph.num_edges).astype(bool)
        rows = unit_rows((picks @ graph.members).T.tocsr(), fitted["rarity"])
        blocks = [x.sparse]
        if self.config.membership_features:  # a group's weight would bring its labels through a muted one
            blocks.append(rows if view.muted is None else rows - rows.multiply((picks @ view.muted).T))
        if "words" in fitted:
            blocks.append(
                unit_rows(_words(graph, fitted["words"].tobytes().decode().split())[1], fitted["word_rarity"])
            )
        if "axes" in fitted:
            x = x.beside(standardised(rows @ fitted["axes"], fitted))
        stacked = sparse.hstack(blocks, format="csr", dtype=np.float32)
        stacked.sort_indices()
        return replace(view, features=x._replace(sparse=stacked))


def _found_again(graph: Hypergraph, fitted: Arrays) -> Integers:
    """For each of training's groups, its place in this hypergraph or -1."""
    by_name, anchors = (
        positions(hashes(graph.edge_ids), fitted["names"]),
        positions(graph.node_hashes, fitted["anchors"]),
    )
    known = np.where(np.isin(graph.node_hashes, fitted["nodes"]), graph.node_hashes, 0)
    signatures = graph.members.astype(np.uint64) @ known
    by_members, is_unchanged = positions(signatures, fitted["signatures"]), by_name >= 0
    is_unchanged[is_unchanged] = signatures[by_name[is_unchanged]] == fitted["signatures"][is_unchanged]
    if (has_anchor := (by_name >= 0) & (anchors >= 0)).any():
        has_anchor[has_anchor] = graph.members[by_name[has_anchor], anchors[has_anchor]]
    return np.select([is_unchanged, by_members >= 0, has_anchor], [by_name, by_members, by_name], -1)


def _words(graph: Hypergraph, vocabulary: list[str] | None) -> tuple[list[str], sparse.csr_array]:
    """The recurring words in the groups' names, and which of them each node has in any of its groups."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(vocabulary=vocabulary, token_pattern=WORD, min_df=2, max_features=MOST_WORDS)
    try:
        in_names = counter.fit_transform(graph.edge_ids)
    except ValueError:  # scikit-learn's answer to names without a recurring word
        return [], sparse.csr_array((graph.num_nodes, 0))
    return counter.get_feature_names_out().tolist(), sparse.csr_array(graph.members.T @ in_names.astype(bool))
