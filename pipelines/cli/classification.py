"""Commands for classification."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import options, synthesis, table_options as table

app = typer.Typer()

Models = Annotated[
    str | None,
    typer.Option(
        "--models",
        metavar="A,B",
        help="'all', or any of logistic, l2_logistic, decision_tree, random_forest, gradient_boosting, xgboost, "
        "lightgbm, svm, knn, network.",
    ),
]
Test = Annotated[Path | None, typer.Option("--test", metavar="TABLE", help="Other patients to test the models on.")]
Folds = Annotated[int, typer.Option("--folds", min=2, help="Cross-validation folds.")]
Repeats = Annotated[int | None, typer.Option("--repeats", min=1, max=100, help="Times to repeat the cross-validation.")]
Trials = Annotated[
    int | None, typer.Option("--trials", min=1, max=1000, help="Hyperparameter settings to try; 1 is no search.")
]
Threshold = Annotated[float, typer.Option("--threshold", help="Probability from which a row is called positive.")]


@app.command()
def classify(
    path: table.TablePath,
    outcome: table.Outcome,
    out: options.OutFolder,
    time: table.Time = None,
    horizon: table.Horizon = None,
    time_unit: table.TimeUnit = None,
    positive: table.Positive = None,
    competing: table.Competing = None,
    drop: table.Drop = None,
    keep: table.Keep = None,
    group: table.Group = None,
    covariates: options.Covariates = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    models: Models = None,
    augment: Annotated[
        str | None,
        typer.Option(metavar="METHOD", help="Add synthetic training rows: cart, vae, ctgan, copulagan, mpom or smote."),
    ] = None,
    strategy: synthesis.Strategy = synthesis.StrategyName.whole,
    class_ratio: synthesis.ClassRatio = None,
    epochs: synthesis.Epochs = None,
    test: Test = None,
    folds: Folds = 5,
    repeats: Repeats = None,
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="Leave out each patient in turn.")] = False,
    trials: Trials = None,
    threshold: Threshold = 0.5,
    specificity: Annotated[float, typer.Option(help="The specificity at which to report sensitivity.")] = 0.9,
    preset: options.Preset = options.PresetName.default,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Compare classifiers of a yes-or-no outcome, and save the best."""
    from pipelines import classification

    divided = None if strategy == synthesis.StrategyName.whole else strategy.value
    augmentation = {"strategy": divided, "class_ratio": class_ratio, "epochs": epochs}
    classification.classify(
        path,
        outcome,
        out,
        exclude=exclude,
        keep_flagged=keep_flagged,
        **table.task_options(time, horizon, time_unit, positive, drop, keep, group, covariates, competing),
        models=options.names(models),
        augment=augment,
        augmentation={name: value for name, value in augmentation.items() if value is not None},
        test=test,
        folds=folds,
        repeats=repeats,
        leave_one_out=leave_one_out,
        trials=trials or 1,
        threshold=threshold,
        specificity=specificity,
        preset=preset.value,
        seed=seed,
        cores=cores,
    )
    typer.echo(out / "report.html")
