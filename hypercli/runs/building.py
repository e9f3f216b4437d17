"""From fitted seeds to a run and its report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hypercli.datasets.loading import Data, findable
from hypercli.engine.loop import Validation
from hypercli.runs.experiment import Experiment
from hypercli.runs.run import Run, StoredSeed
from hypercli.tasks.base import Assessment, Fitted
from hypercli.tasks.reports import BY_TIME, HypergraphCounts, StatedProtocol


class RunBuilder:
    """Calibrates and scores the seeds as they end, and keeps only what a run needs of each."""

    def __init__(self, experiment: Experiment, data: Data):
        self.experiment, self.task = experiment, experiment.task
        self.seeds: dict[int, StoredSeed] = {}
        self.members: list[dict[str, Any]] | None = None
        self.assessments: dict[int, Assessment] = {}
        # With the id column's name, so that other data is matched by name and not by place.
        dataset = self.task.dataset
        self.source = replace(findable(data), id_column=dataset.origin.id_column)
        if dataset.origin.label_column:
            targets = dataset.node_targets
            self.source = replace(
                self.source, target=targets.kind, label_decimal=getattr(targets, "decimal", None)
            )

    def add(self, fitted: Fitted) -> None:
        fitted = self.task.for_scoring(fitted)
        predictor, header = (
            fitted.predictor,
            [*Validation._fields[:-1], f"val_{self.task.objective.metric.key}"],
        )
        self.task.calibrate(fitted)
        self.assessments[predictor.seed], self.hardware = self.task.assess(fitted), predictor.hardware()
        self.members = predictor.members() if not self.seeds else self.members
        self.reads_labels = predictor.reads_labels
        curve = "".join(",".join(map(str, row)) + "\n" for row in (header, *predictor.history.curve))
        self.seeds[predictor.seed] = StoredSeed(predictor.save(), fitted.calibration, fitted.split, curve)

    def build(self, path: Path, interrupted: bool = False) -> Run:
        task, config, dataset = self.task, self.experiment.config, self.task.dataset
        assessments = [self.assessments[seed] for seed in sorted(self.assessments)]
        complete = [each for each in assessments if not each.record["interrupted"]] or assessments
        graph, by_time = dataset.hypergraph, dataset.times is not None
        drawn = config.split + BY_TIME * by_time if dataset.split is None else "column"
        report = task.Report(
            model=config.model,
            dataset=dataset.name,
            run_dir=str(path),
            config=config.model_dump(mode="json"),
            protocol=StatedProtocol(
                split="official" if dataset.protocol.split is None else drawn,
                noise=config.noise,
                feature_dim=task.columns.width + (config.feature_dim or 0),
                stratified=dataset.protocol.stratified and dataset.split is None and not by_time,
                label_input=self.reads_labels,
            ),
            hypergraph=HypergraphCounts(
                nodes=graph.num_nodes,
                hyperedges=graph.num_edges,
                incidences=graph.num_incidences,
                relations=len(graph.relations) or 1,
            ),
            interrupted=interrupted,
            members=self.members,  # type: ignore[arg-type]
            runs=[each.record for each in assessments],  # type: ignore[misc]
            **self.hardware,  # type: ignore[arg-type]
            **task.summarise(complete),
        )
        return Run(
            report,
            config,
            dataset.targets.task,
            task.schema,
            self.source,
            self.experiment.fingerprint,
            self.seeds,
        )
