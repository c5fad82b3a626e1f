"""The table of inputs and cases."""

from benchmarks.case import TENFOLD, USUAL, Call, Case, Input, Peer

INPUTS = {
    "cohort": Input("{:,} patients × 19,400 features", 60, 200),
    "model": Input("", 60, 200, grows=False),
    "layers": Input("{:,} patients × 19,400 features", 60, 177),
    "probes": Input("185 patients × {:,} probes", 1200, 485_000),
    "mutations": Input("{:,} patients × 100 calls", 40, 200),
    "gdc": Input("{:,} patients × 60,000 genes, 485,000 probes", 1, 185),
    "portal": Input("{:,} patients, 18 MB each", 1, 8, served=True),
    "icgc": Input("{:,} donors × 60,000 genes", 2, 90),
    "series": Input("{:,} samples × 55,000 probes", 4, 500),
    "counts": Input("{:,} samples × 20,000 genes", 20, 180),
    "survival": Input("{:,} patients", 50, 1000),
    "reads": Input("{:,} kb at 80x", 20, 1000),
    "seqz": Input("{:,} rows", 5000, 200_000),
    "tumour": Input("{:,} mutations", 10, 100),
    "variants": Input("{:,} variants, 20,000 genes", 100, 50_000),
    "study": Input("{:,} pairs of 1.7 Mb", 2, 4),
    "patient": Input("1 pair, {:,} genes of 600 bases", 240, 480),
    "sheet": Input("{:,} patients", 20, 1000),
    "table": Input("{:,} rows × 14 columns", 150, 3000),
    "scan": Input("{:,} mL, cropped scan", 2, 80),
    "whole_scan": Input("80 mL, 512 × 512 × {}", 4, 400),
    "features": Input("{:,} scans × 88 features", 60, 200),
    "detector": Input("", 60, 200, grows=False),
    "clinical": Input("", 1, 1, real=True),
    "diabetes": Input("{:,} diabetes patients", 300, 20_000, real=True),
    "more_diabetes": Input("{:,} diabetes patients", 300, 70_000, real=True),
}

_BOTH = ("cold", "warm")
_PEER = "from benchmarks.peer_calls import *"
_READ = "from omics import read_cohort"
_LOAD = f"{_READ}; from pipelines import prognosis; from omics.survival.model import PrognosisModel"
_ARRAYS = f"{_PEER}; layers = list(np.load('$layers/.layers.npz').values())"
_SURVIVAL = (
    "import pandas as pd; table = pd.read_csv('$survival/table.csv'); X = table.filter(like='x').to_numpy(); "
    "time, event, risk = table['time'].to_numpy(), table['event'].to_numpy(), X[:, 0]"
)
_COUNTS = (
    "import numpy as np; rows = np.fromfile('$counts/counts', 'i4'); rows = rows[2:].reshape(rows[:2]); "
    "group, counts = rows[:, 0], rows[:, 1:]"
)
_DESEQ2 = """Rscript -e 'x <- readBin("$counts/counts", "integer", 1e7); x <- matrix(x[-(1:2)], x[2])
d <- DESeq2::DESeq(DESeq2::DESeqDataSetFromMatrix(x[-1, ], data.frame(group = factor(x[1, ])), ~group), quiet = TRUE)
r <- DESeq2::results(d, c("group", "0", "1"), independentFiltering = FALSE)
write.csv(r[c("log2FoldChange", "stat", "pvalue")], "$out/result.csv", row.names = FALSE)'"""
_VARSCAN = """samtools mpileup -B -q 1 -f $reads/ref.fa $reads/normal.bam $reads/tumor.bam |
varscan somatic /dev/stdin $out/calls --mpileup 1 --min-coverage 3 --min-var-freq 0.05 --p-value 0.05 \
--somatic-p-value 0.05 --strand-filter 0"""
_EXAMPLE = "$data/tools/sequenza/example/example.seqz.txt.gz"
_SEQUENZA = f"""VROOM_CONNECTION_SIZE=100000000 Rscript -e 'library(sequenza)
extract <- sequenza.extract("{_EXAMPLE}", mufreq.treshold = 0.05, min.type.freq = 0.6, verbose = FALSE)
fit <- sequenza.fit(extract, mufreq.treshold = 0.05, mc.cores = parallel::detectCores())
sequenza.results(extract, fit, sample.id = "example", out.dir = "$out")'"""
_PYCLONE = """PyClone setup_analysis --in_files $tumour/s0.tsv --tumour_contents $(cat $tumour/purity) \
--working_dir $out && PyClone run_analysis --config_file $out/config.yaml --seed 1 &&
PyClone build_table --config_file $out/config.yaml --table_type loci --burnin 1000 --out_file $out/result.tsv"""
_PYCLONE_VI = """pyclone-vi fit -i $tumour/counts.tsv -o $out/fit.h5 -c 40 -d beta-binomial -r 10 --seed 1 &&
pyclone-vi write-results-file -i $out/fit.h5 -o $out/result.tsv"""
_CHAIN = 'prognomics -q workflow $patient/config.yaml --until gather --config "out=$PWD/$out"'
_OUTSIDE_TOOLS = """ "call={engine: varscan, launcher: '$PROGNOMICS_VARSCAN'}" \
"copy_number={engine: sequenza, launcher: '$PROGNOMICS_SEQUENZA'}" \
"prevalence={engine: pyclone, launcher: '$PROGNOMICS_PYCLONE'}" """
_WORKFLOW = 'prognomics -q workflow $study/config.yaml --config "out=$PWD/$out"'
_DIABETES = "$data/tabular/diabetes130.csv.gz --outcome readmitted"
_MILLION = "--outcome readmitted --positive '<30' --twins 1000000 --no-learning-curve --out $out"
_CDR = "$data/formats/tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx"
_MATRIX, _SERIES = "'$cohort/methylation.tsv'", "'$series/GSE1_series_matrix.txt.gz'"
_READ_CDR = f"pandas.read_excel('{_CDR}', engine='calamine')"
_ONLY_READS = "only reads; ours also matches patients, and checks values and scales"


def _ctgan(name: str, label: str) -> Case:
    read, written = f"import pandas as pd; table = pd.read_csv('$clinical/{name}.csv')", "'$out/rows.csv', index=False"
    ours = Call(
        f"{read}; from omics.synthesis import CTGAN; from omics.core.neural import backend; backend()",
        "CTGAN(epochs=300, batch_size=500).fit(table, 'outcome')",
        f"result.sample().to_csv({written}); table.to_csv('$out/real.csv', index=False)",
    )
    theirs = Call(
        f"{read}; {_PEER}; import sdv.single_table",
        "sdv_fit(table, 'CTGANSynthesizer', epochs=300, batch_size=500)",
        f"result.sample(len(table))['table'].to_csv({written})",
    )
    peer = Peer("sdv", theirs, "CTGAN, 300 epochs in batches of 500, as ours", ("first",))
    return Case(f"ctgan-{name}", None, ours, (peer,), label, once=True, check="quality")


def _extract(name: str, scan: str, *, once: bool = False) -> Case:
    files = f"'{scan}/image.nii.gz', '{scan}/mask.nii.gz'"
    return Case(
        name,
        f"prognomics -q radiomics extract {scan}/image.nii.gz {scan}/mask.nii.gz --out $out/features.tsv",
        Call("from pipelines.radiomics import extract_case", f"extract_case({files}, '$out/features.tsv')"),
        (
            Peer(
                "pyradiomics",
                Call(_PEER, f"pyradiomics({files}, '$out/row.json')"),
                "the same 107 features, with `preCrop` and no diagnostics",
                _BOTH,
                USUAL,
            ),
        ),
        once=once,
        check="features",
    )


def _inspect(name: str, path: str, pandas: Call, *, bases: tuple[str, ...] = ("cold",), **options: object) -> Case:
    call = Call("from pipelines.cohorts import inspect_cohort", f"inspect_cohort('{path}')")
    return Case(name, f"prognomics inspect {path}", call, (Peer("pandas", pandas, _ONLY_READS, bases),), **options)


def _statistic(name: str, ours: tuple[str, str], peers: dict[str, tuple[str, str]]) -> Case:
    calls = {who: Call(f"{_SURVIVAL}; {setup}", code) for who, (setup, code) in {"": ours, **peers}.items()}
    return Case(name, None, calls.pop(""), tuple(Peer(*pair, "the same", ("warm",)) for pair in calls.items()))


_CASES = [
    Case("help", "prognomics --help"),
    Case(
        "consensus",
        call=Call(
            f"{_READ}; from omics.subtyping import Subtyper; cohort = read_cohort('$layers')",
            "Subtyper().fit(cohort)",
        ),
        peers=(
            Peer(
                "mofapy2",
                Call(f"{_ARRAYS}; import mofapy2.run.entry_point", "mofa(layers)"),
                "10 factors, fast convergence, no clusters",
                ("cold", "first"),
                USUAL,
            ),
        ),
    ),
    Case("run-paad", "prognomics -q run $data/cohorts/tcga_paad --out $out", label="TCGA-PAAD"),
    _inspect("inspect-gdc", "$gdc", Call(_PEER, "pandas_gdc('$gdc')"), once=True),
    Case(
        "read-matrix",
        call=Call("from omics.io.matrices import read_matrix", f"read_matrix({_MATRIX})"),
        peers=(
            Peer("pandas", Call("import pandas", f"pandas.read_table({_MATRIX}, index_col=0)"), "the same", ("warm",)),
            Peer("pyarrow", Call(_PEER, f"arrow_table({_MATRIX})"), "stops at Arrow's columns", ("warm",)),
        ),
    ),
    Case(
        "read-workbook",
        call=Call("from omics.io.tables import read_table", f"read_table('{_CDR}')"),
        peers=(Peer("pandas", Call("import pandas", _READ_CDR), "the same, with calamine", ("warm",)),),
        label="TCGA-CDR",
    ),
    Case(
        "read-series",
        call=Call(_READ, f"read_cohort({_SERIES})"),
        peers=(
            Peer("pandas", Call(_PEER, f"pandas_series({_SERIES})"), "only the values, as float32", _BOTH),
            Peer("geoquery", f'Rscript -e "x <- GEOquery::getGEO(filename = {_SERIES}, getGPL = FALSE)"', "the same"),
        ),
        once=True,
    ),
    _extract("radiomics-extract", "$scan"),
    _extract("radiomics-extract-whole", "$whole_scan", once=True),
    Case(
        "gower",
        call=Call(
            "import numpy as np, pandas as pd; from omics.twins import gower_distances; "
            "table = pd.read_csv('$table/complete.csv')",
            "gower_distances(table)",
            "np.save('$out/matrix.npy', result)",
        ),
        peers=(
            Peer(
                "gower",
                Call(
                    "import numpy as np; from gower import gower_matrix; codes = np.load('$table/codes.npy')",
                    "gower_matrix(codes, cat_features=np.arange(14) >= 6)",
                    "np.save('$out/matrix.npy', result)",
                ),
                "gets numeric codes, its quickest input; ours gets the table with its text",
                ("first", "warm"),
            ),
        ),
        once=True,
        check="distances",
    ),
    Case(
        "workflow-dry-run",
        'prognomics -q workflow $sheet/config.yaml --dry-run --config "out=$PWD/$out"',
        once=True,
    ),
    Case(
        "workflow",
        _WORKFLOW,
        Call(
            "import os; from pipelines.workflow.launch import run_workflow",
            "run_workflow('$study/config.yaml', ['--config', 'out=' + os.path.abspath('$out')])",
        ),
        (Peer("prognomics", f"taskset -c 0 {_WORKFLOW} --cores 1", "the same on one core", size=TENFOLD),),
        check="tables",
    ),
    Case(
        "demo-reads",
        "NUMBA_CACHE_DIR=$PWD/$out/.numba prognomics -q demo --reads --out $out",
        label="24 pairs, nothing compiled yet",
    ),
    Case(
        "fetch",
        "prognomics -q fetch gdc TCGA-ZZ --url $(cat $portal/url) --out $out",
        Call(
            "from omics.io.fetch import fetch_cohort; url = open('$portal/url').read()",
            "fetch_cohort('gdc', 'TCGA-ZZ', '$out', url=url)",
        ),
        (
            Peer(
                "curl",
                "curl -sSf -Z --parallel-max 6 --remote-name-all --output-dir $out -K $portal/files && md5sum $out/*",
                "the listed files, then `md5sum`; ours also searches, and writes the clinical tables",
            ),
        ),
    ),
    Case(
        "call",
        "prognomics -q call --normal $reads/normal.bam --tumor $reads/tumor.bam --reference $reads/ref.fa "
        "--preset paper --out $out",
        Call(
            "from pipelines.reads import call",
            "call('$reads/normal.bam', '$reads/tumor.bam', '$reads/ref.fa', '$out', preset='paper')",
        ),
        (Peer("varscan", _VARSCAN, "`samtools mpileup`, then `somatic`; ours also gives depth ratios", size=USUAL),),
        check="calls",
    ),
    Case(
        "copy-number-example",
        f"prognomics -q copy-number {_EXAMPLE} --out $out",
        peers=(Peer("sequenza", _SEQUENZA, "`extract`, `fit` and `results`, with its plots"),),
        label="Sequenza's example",
        check="segments",
    ),
    Case(
        "run",
        "prognomics -q run $cohort --out $out",
        Call(f"{_READ}; from pipelines.prognosis import run", "run(read_cohort('$cohort'), '$out')"),
    ),
    Case("run-probes", "prognomics -q run $probes --out $out", once=True),
    Case(
        "prevalence",
        "prognomics -q prevalence $tumour/counts.tsv --out $out/result.tsv",
        Call(
            "from pipelines.clonality import estimate_prevalence",
            "estimate_prevalence('$tumour/counts.tsv', '$out/result.tsv')",
        ),
        (
            Peer("pyclone-vi", _PYCLONE_VI, "beta-binomial, 40 clusters, 10 restarts"),
            Peer("pyclone", _PYCLONE, "10,000 steps", size=USUAL),
        ),
        check="prevalences",
    ),
    Case(
        "workflow-engines",
        _CHAIN,
        peers=(
            Peer(
                "prognomics",
                _CHAIN + _OUTSIDE_TOOLS,
                "the same chain with VarScan, Sequenza and PyClone, up to the gathered mutations",
                needs=("varscan", "sequenza", "pyclone"),
            ),
        ),
        once=True,
    ),
    _ctgan("ljubljana", "Ljubljana"),
    _ctgan("rotterdam", "Rotterdam"),
    _ctgan("seer", "SEER"),
    Case("synthesize-diabetes", f"prognomics -q synthesize {_DIABETES} --out $out", label="101,766 diabetes rows"),
    Case("twins-70000", f"prognomics -q twins $more_diabetes/table.csv {_MILLION}", once=True),
    Case("twins-20000", f"prognomics -q twins $diabetes/table.csv {_MILLION}", once=True),
    Case("doctor", "prognomics doctor", Call("from wrappers.doctor import examine", "examine()")),
    Case(
        "init",
        "prognomics init $out/config.yaml",
        Call("from pipelines.workflow.launch import write_config", "write_config('$out/config.yaml')"),
    ),
    Case(
        "subtype",
        "prognomics -q subtype $cohort --out $out",
        Call(f"{_READ}; from pipelines.subtyping import subtype", "subtype(read_cohort('$cohort'), '$out')"),
    ),
    Case(
        "twins",
        "prognomics -q twins $table/table.csv --outcome outcome --out $out",
        Call("from pipelines.twins import predict_by_twins", "predict_by_twins('$table/table.csv', 'outcome', '$out')"),
    ),
    Case(
        "radiomics-train",
        "prognomics -q radiomics train $features/table.csv --out $out",
        Call("from pipelines.detection import train_detector", "train_detector('$features/table.csv', '$out')"),
    ),
    Case(
        "classify",
        "prognomics -q classify $table/table.csv --outcome outcome --out $out",
        Call("from pipelines.classification import classify", "classify('$table/table.csv', 'outcome', '$out')"),
        (
            Peer(
                "scikit-learn",
                Call(_PEER, "scikit_learn('$table/table.csv')"),
                "four like models in five folds, and the AUC's interval; ours adds eight scores, SHAP and a report",
                size=USUAL,
            ),
        ),
    ),
    Case(
        "synthesize",
        "prognomics -q synthesize $table/table.csv --outcome outcome --out $out",
        Call(
            "from omics.synthesis import make_generator; from pipelines.synthesis import synthesize",
            "synthesize('$table/table.csv', 'outcome', '$out', make_generator())",
        ),
        (
            Peer(
                "sdv",
                Call(_PEER, "sdv_synthesize('$table/table.csv')"),
                "a Gaussian copula and its quality score; ours adds privacy, usefulness and a report",
                _BOTH,
            ),
        ),
    ),
    Case(
        "train",
        "prognomics -q train $cohort --out $out",
        Call(_LOAD, "prognosis.train(read_cohort('$cohort'), '$out')"),
    ),
    Case(
        "drivers",
        "prognomics -q drivers $mutations --out $out",
        Call(f"{_READ}; from pipelines.drivers import drivers", "drivers(read_cohort('$mutations'), '$out')"),
    ),
    Case(
        "validate",
        "prognomics -q validate $model $cohort --out $out",
        Call(_LOAD, "prognosis.validate(PrognosisModel.load('$model'), read_cohort('$cohort'), '$out')"),
    ),
    Case(
        "predict",
        "prognomics -q predict $model $cohort --out $out/risk.tsv",
        Call(_LOAD, "prognosis.predict(PrognosisModel.load('$model'), read_cohort('$cohort'), '$out/risk.tsv')"),
    ),
    Case(
        "rewrite",
        "prognomics -q rewrite $model --out $out/model",
        Call(_LOAD, "PrognosisModel.load('$model').save('$out/model')"),
    ),
    Case(
        "survival",
        "prognomics -q survival $survival/table.csv --time-unit days --by x0 --covariates x1,x2 --out $out",
        Call(
            "from pipelines.cohorts import load_outcomes; from pipelines.survival import *",
            "write_survival(analyse_survival(load_outcomes('$survival/table.csv', time_unit='days'), "
            "SurvivalSettings(by=['x0'], covariates=['x1', 'x2'])), '$out')",
        ),
    ),
    _inspect("inspect", "$cohort", Call(_PEER, "pandas_tables('$cohort')"), bases=_BOTH),
    Case(
        "export",
        "prognomics -q export $cohort --out $out",
        Call(f"{_READ}; from pipelines.export import export", "export(read_cohort('$cohort'), '$out')"),
    ),
    Case(
        "copy-number",
        "prognomics -q copy-number $seqz/sample.seqz.gz --out $out",
        Call("from pipelines.reads import copy_number", "copy_number('$seqz/sample.seqz.gz', '$out')"),
    ),
    Case(
        "annotate",
        "prognomics -q annotate $variants/variants.vcf --genes $variants/genes.gff3 --reference $variants/ref.fa "
        "--out $out/result.tsv",
        Call(
            "from pipelines.clonality import annotate",
            "annotate('$variants/variants.vcf', '$out/result.tsv', genes='$variants/genes.gff3', "
            "reference='$variants/ref.fa')",
        ),
        (
            Peer(
                "bcftools",
                "bcftools csq --local-csq -f $variants/ref.fa -g $variants/genes.gff3 -o $out/csq.vcf "
                "$variants/variants.vcf",
                "`csq`; ours also names upstream and downstream genes",
            ),
        ),
        check="consequences",
    ),
    Case(
        "demo",
        "prognomics -q demo --out $out",
        Call("from pipelines.demo import run_demo", "run_demo('$out')"),
        label="120 patients",
    ),
    Case(
        "radiomics-map",
        "prognomics -q radiomics map $scan/image.nii.gz $scan/mask.nii.gz --out $out/map.png",
        Call(
            "from pipelines.radiomics import draw_texture_map",
            "draw_texture_map('$scan/image.nii.gz', '$scan/mask.nii.gz', '$out/map.png')",
        ),
    ),
    Case(
        "radiomics-predict",
        "prognomics -q radiomics predict $detector/trained/model $features/table.csv --out $out/risk.tsv",
        Call(
            "from pipelines.detection import predict_scans",
            "predict_scans('$detector/trained/model', '$features/table.csv', '$out/risk.tsv')",
        ),
    ),
    Case(
        "radiomics-join",
        "prognomics -q radiomics join $cohort $features/table.csv --out $out",
        Call("from pipelines.detection import join_cohort", "join_cohort('$cohort', '$features/table.csv', '$out')"),
    ),
    Case(
        "radiomics-stability",
        "prognomics -q radiomics stability $features/table.csv $features/again.csv --out $out/icc.tsv",
        Call(
            "from pipelines.detection import write_stability",
            "write_stability(['$features/table.csv', '$features/again.csv'], '$out/icc.tsv')",
        ),
    ),
    Case(
        "deseq2",
        call=Call(
            f"{_COUNTS}; from omics.expression.counts import deseq2",
            "deseq2(counts, group, [(0, 1)])",
            "np.save('$out/result.npy', result[0])",
        ),
        peers=(
            Peer("deseq2", _DESEQ2, "R's Wald test, the same", size=USUAL),
            Peer("pydeseq2", Call(f"{_COUNTS}; {_PEER}", "pydeseq2(counts, group)"), "the same", size=USUAL),
        ),
        check="genes",
    ),
    _inspect("inspect-probes", "$probes", Call(_PEER, "pandas_tables('$probes')"), once=True),
    _inspect("inspect-icgc", "$icgc/exp_seq.tsv", Call(_PEER, "pandas_icgc('$icgc/exp_seq.tsv')"), once=True),
    _inspect(
        "inspect-workbook",
        _CDR,
        Call("import pandas", _READ_CDR),
        label="TCGA-CDR",
        bases=_BOTH,
    ),
    _statistic(
        "cox",
        ("from omics.survival import fit_cox", "fit_cox(X, time, event)"),
        {
            "lifelines": ("from lifelines import CoxPHFitter", "CoxPHFitter().fit(table, 'time', 'event')"),
            "scikit-survival": (
                "from sksurv.linear_model import CoxPHSurvivalAnalysis; y = table[['event', 'time']].to_records(False)",
                "CoxPHSurvivalAnalysis(ties='efron').fit(X, y)",
            ),
        },
    ),
    _statistic(
        "c-index",
        ("from omics.survival import harrell_c", "harrell_c(time, event, risk)"),
        {"lifelines": ("from lifelines.utils import concordance_index", "concordance_index(time, -risk, event)")},
    ),
]
CASES = {case.name: case for case in _CASES}
