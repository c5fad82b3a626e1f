"""What the peers do. Each function runs in its peer's Python, 3.9 or later, and imports only what that peer needs."""

import json
from pathlib import Path

import numpy as np


def mofa(layers, factors=10, seed=1):
    """Fit with fast convergence. Return the factors, and the loadings and noise precisions of all layers."""
    from mofapy2.run.entry_point import entry_point

    model = entry_point()
    model.set_data_options(scale_views=True)
    model.set_data_matrix([[layer.astype(float)] for layer in layers], likelihoods=["gaussian"] * len(layers))
    model.set_model_options(factors=factors)
    model.set_train_options(convergence_mode="fast", seed=seed, quiet=True)
    model.build()
    model.run()
    nodes = model.model.getExpectations()
    return (
        nodes["Z"]["E"],
        np.vstack([view["E"] for view in nodes["W"]]),
        np.hstack([view["E"].max(0) for view in nodes["Tau"]]),
    )


def save_mofa(source, target, factors, seed):
    from time import process_time

    import mofapy2.run.entry_point  # noqa: F401

    layers, start = list(np.load(source).values()), process_time()
    np.savez(target, *mofa(layers, factors, seed), process_time() - start)


def pandas_tables(folder):
    import pandas as pd

    return [pd.read_csv(path, sep="\t", index_col=0) for path in Path(folder).glob("[!.]*.tsv*")]


def pandas_series(path):
    from collections import defaultdict

    import pandas as pd

    return pd.read_table(path, comment="!", index_col=0, dtype=defaultdict(lambda: "float32", ID_REF=str))


def arrow_table(path):
    from pyarrow import csv

    return csv.read_csv(path, csv.ReadOptions(block_size=1 << 22), csv.ParseOptions(delimiter="\t"))


def pandas_gdc(folder):
    """The loop that a careful user writes: only the needed columns, as float32."""
    import pandas as pd

    options = {
        "mrna": {"skiprows": 1, "usecols": ["gene_id", "unstranded"], "dtype": {"unstranded": "float32"}},
        "mirna": {"usecols": ["miRNA_ID", "read_count"], "dtype": {"read_count": "float32"}},
        "methylation": {"header": None, "dtype": {1: "float32"}},
    }
    layers = {}
    for layer, rows in pd.read_csv(f"{folder}/gdc_sample_sheet.tsv", sep="\t").groupby("Data Type"):
        columns = {}
        for identifier, name, sample in rows[["File ID", "File Name", "Sample ID"]].to_numpy():
            column = pd.read_csv(f"{folder}/{identifier}/{name}", sep="\t", index_col=0, **options[layer]).iloc[:, 0]
            if not columns:
                features = column.index
            columns[sample] = (column if column.index.equals(features) else column.reindex(features)).to_numpy()
        layers[layer] = pd.DataFrame(columns, index=features).T
    return layers


def pandas_icgc(path):
    import pandas as pd

    rows = pd.read_csv(path, sep="\t", usecols=["icgc_sample_id", "gene_id", "raw_read_count"])
    return rows.pivot_table(index="icgc_sample_id", columns="gene_id", values="raw_read_count")


def pydeseq2(counts, group):
    import pandas as pd
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    table = pd.DataFrame(counts).rename(index=str, columns=str)
    metadata = pd.DataFrame({"group": group.astype(str)}, table.index)
    model = DeseqDataSet(counts=table, metadata=metadata, design="~group", quiet=True)
    model.deseq2()
    DeseqStats(model, ["group", "0", "1"], independent_filter=False, quiet=True).summary()


def scikit_learn(path):
    """Cross-validate the four kinds of model that `classify` does, and give the AUC alone a BCa interval."""
    import pandas as pd
    from scipy.stats import bootstrap, mannwhitneyu
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    def auc(cases, controls, axis):
        pairs = cases.shape[axis] * controls.shape[axis]
        return mannwhitneyu(cases, controls, axis=axis, method="asymptotic").statistic / pairs

    table = pd.read_csv(path)
    y = table.pop("outcome")
    encoder = make_column_transformer(
        (make_pipeline(StandardScaler(), IterativeImputer()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    linear = (LogisticRegression(C=strength, max_iter=1000) for strength in (np.inf, 1))
    for model in (*linear, RandomForestClassifier(n_jobs=-1), HistGradientBoostingClassifier()):
        risk = cross_val_predict(make_pipeline(encoder, model), table, y, method="predict_proba")[:, 1]
        bootstrap((risk[y == 1], risk[y == 0]), auc, n_resamples=2000, batch=200)


def sdv_metadata(table):
    """Text and two-valued columns are categories."""
    kinds = {name: column.dtype.kind not in "if" or column.nunique() <= 2 for name, column in table.items()}
    return {"columns": {name: {"sdtype": "categorical" if kind else "numerical"} for name, kind in kinds.items()}}


def sdv_fit(table, kind, **options):
    from sdv import single_table
    from sdv.metadata import Metadata

    model = getattr(single_table, kind)(Metadata.load_from_dict({"tables": {"table": sdv_metadata(table)}}), **options)
    model.fit({"table": table})
    return model


def sdv_synthesize(path):
    """Fit SDV's quickest generator, sample, and score the sample."""
    import pandas as pd
    from sdmetrics.reports.single_table import QualityReport

    table = pd.read_csv(path)
    synthetic = sdv_fit(table, "GaussianCopulaSynthesizer").sample(len(table))["table"]
    QualityReport().generate(table, synthetic, sdv_metadata(table), verbose=False)


def pyradiomics(image, mask, target, params=None):
    """Write the features of a parameter file, or the default 107. Without diagnostics and cropped, it is quickest."""
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(params or {"setting": {"preCrop": True}}, additionalInfo=False)
    features = extractor.execute(image, mask)
    Path(target).write_text(json.dumps({name: float(value) for name, value in features.items()}))
