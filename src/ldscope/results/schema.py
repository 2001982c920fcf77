"""The columns of every result table, declared once for the files, the terminal, the report and
`meta`."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line imports this module, and its help must stay quick
    import polars as pl


class Prominence(IntEnum):
    """Where a column is shown. Each level is also shown wherever the later ones are."""

    KEY = 0  # it names the row
    LEAD = 1  # what the analysis is run for
    MAIN = 2  # on any terminal
    SPARE = 3  # on a terminal that has room
    MINOR = 4  # the first to leave a narrow terminal
    PAGE = 5  # in the report
    FILE = 6  # in the TSV file alone


KEY, LEAD, MAIN, SPARE, MINOR, PAGE, FILE = Prominence


@dataclass(frozen=True)
class ResultColumn:
    """A column of a result table, with the columns that qualify it, such as its standard error."""

    name: str
    meaning: str = ""  # for the key under the report's table, unless the name says it all
    shown: Prominence = FILE
    dtype: type = float
    digits: int = 3  # the significant digits that are shown, if it has no standard error
    se: bool = False
    z: bool = False
    p: Prominence | None = None  # where its P value is shown, if it has one
    interval: bool = False  # whether `_low` and `_high` hold a 95% interval
    pooled: bool = False  # `meta` adds the number of traits, and Bonferroni's test

    @property
    def dtypes(self) -> dict[str, type]:
        """The type of this column and of each that follows it, by name."""
        ends = {"_se": self.se, "_z": self.z, "_p": self.p, "_log10p": self.p}
        ends |= {"_low": self.interval, "_high": self.interval}
        dtypes = {self.name: self.dtype}
        dtypes |= {self.name + end: float for end, present in ends.items() if present}
        if self.pooled:
            counts = {"_n": int, "_tests": int, "_significant": bool}
            dtypes |= {self.name + end: dtype for end, dtype in counts.items()}
        return dtypes


@dataclass(frozen=True)
class ResultTable:
    """A table of a result. If it is too long to show, the rows with the smallest `p` are kept."""

    title: str
    description: str
    columns: list[ResultColumn]
    p: str = ""

    @property
    def dtypes(self) -> dict[str, type]:
        """The type of every column, in the file's order."""
        return {name: dtype for column in self.columns for name, dtype in column.dtypes.items()}

    def shown(self, down_to: Prominence) -> list[ResultColumn]:
        """The columns that are at least this prominent, from the most."""
        return sorted((c for c in self.columns if c.shown <= down_to), key=lambda c: c.shown)


def _estimate(
    name: str, meaning: str = "", shown: Prominence = FILE, p: Prominence | None = None
) -> ResultColumn:
    return ResultColumn(name, meaning, shown, se=True, p=p)


def _bounded(column: ResultColumn) -> ResultColumn:
    """An estimate whose interval is not 1.96 standard errors each way."""
    return replace(column, interval=True)


def _text(name: str, shown: Prominence = KEY, meaning: str = "") -> ResultColumn:
    return ResultColumn(name, meaning, shown, str)


def _count(name: str, shown: Prominence = FILE, meaning: str = "") -> ResultColumn:
    return ResultColumn(name, meaning, shown, int)


_TRAIT, _TERM, _WINDOW = _text("trait"), _text("term"), _text("window")
_TRAIT_PAIR = [_text("trait1"), _text("trait2")]
_WITHHELD = ResultColumn("withheld", dtype=bool)
_TAU = _estimate("tau", "the annotation's coefficient, given the others", PAGE, p=PAGE)
_SHRINKAGE = _estimate("shrinkage", "h2 / scv", LEAD, p=PAGE)
_COV = _estimate("cov", "the summed covariance of effects", MAIN, p=FILE)
_XI = _bounded(_estimate("xi", "the mean correlation of effects, whose P tests cov", LEAD, p=MAIN))
_THETA = _bounded(_estimate("theta", "the interaction coefficient", LEAD, p=MAIN))
_TAGGED = _estimate("tagged", "the variance that theta stands for, roughly", MAIN)
_MISFIT = [
    ResultColumn("misfit_p", "the test of a theta below 0, which no variance is", SPARE),
    ResultColumn("misfit_log10p"),
]
_WEIGHT = ResultColumn("weight", "the window's share in the average", SPARE, digits=2)


def _summary(*, pairs: bool = False, alpha: bool = False) -> ResultTable:
    of_pairs = [
        _estimate("scv", "the sum of causal variances", LEAD, p=FILE),
        _SHRINKAGE,
        _estimate("shrinkage_contrast"),
    ]
    of_alpha = [
        ResultColumn("alpha", "how effect sizes follow MAF", PAGE, digits=2, interval=True),
        ResultColumn("alpha_fitted"),
    ]
    columns = [
        _TRAIT,
        _count("n_snps", MINOR),
        _estimate("h2", "SNP heritability", LEAD, p=FILE),
        _estimate("h2_common"),
        _estimate("h2_all", "h2 over all SNPs, common or not", SPARE),
        _estimate("intercept", shown=SPARE if pairs else MAIN),
        *(of_pairs if pairs else []),
        _estimate("ratio", "the attenuation ratio, (intercept - 1) / (mean_chi2 - 1)", MINOR),
        _estimate("h2_liability", "heritability on the liability scale", LEAD, p=FILE),
        ResultColumn("sample_prevalence"),
        ResultColumn("population_prevalence"),
        ResultColumn("mean_chi2", shown=PAGE, digits=4),
        ResultColumn("lambda_gc", "median chi-square over 0.4549", PAGE, digits=4),
        *([_WITHHELD] if pairs else []),
        *(of_alpha if alpha else []),
        _text("ld", MAIN),
        _text("estimator", MAIN),
    ]
    about = "A row for each trait: h2 and the intercept; with pair terms, SCV and shrinkage."
    return ResultTable("Summary", about, columns)


def _snp_terms(*, partitioned: bool = True, pairs: bool = False) -> ResultTable:
    """`fit` has the columns of both kinds, as its scores may have pair terms or not."""
    of_partitioned = [
        _estimate("h2_all", "h2 over all SNPs, common or not", LEAD),
        _estimate("prop_h2"),
        _estimate("m_tau"),
        _estimate("tau_star", "standardised tau", PAGE),
        ResultColumn("m"),
        ResultColumn("prop_snps", "the annotation's share of SNPs", PAGE),
        ResultColumn("tau_z"),
    ]
    of_pairs = [
        _estimate("scv", p=FILE),
        _estimate("scv_enrichment", "enrichment of causal variance", PAGE, p=FILE),
        _estimate("scv_enrichment_contrast"),
        replace(_SHRINKAGE, shown=PAGE, p=FILE),
        _estimate("shrinkage_contrast"),
        _WITHHELD,
    ]
    columns = [
        _TRAIT,
        _TERM,
        _TAU,
        _estimate("h2", "SNP heritability", LEAD, p=FILE),
        _estimate("enrichment", "per-SNP heritability, over the average", MAIN, p=MAIN),
        _estimate("enrichment_contrast"),
        *(of_partitioned if partitioned else []),
        *(of_pairs if pairs else []),
    ]
    about = "A row for each trait and annotation: tau, partitioned heritability and enrichment."
    return ResultTable("Partitioned heritability", about, columns, "enrichment_p")


_PAIR_TERMS = ResultTable(
    "SNP-pair terms",
    "Of `pairs` and `fit`, a row for each trait and pair term: omega and xi.",
    [
        _TRAIT,
        _TERM,
        _count("n_pairs", SPARE, "ordered pairs"),
        _estimate("omega", p=FILE),
        _COV,
        _XI,
        _estimate("cov_excess", p=FILE),
        _bounded(
            _estimate(
                "xi_excess",
                "xi beyond that of pairs with the same distance, MAF and LD sign",
                PAGE,
                PAGE,
            )
        ),
        _estimate("xi_denominator"),
        _WITHHELD,
    ],
    "xi_p",
)
_XI_CURVE = ResultTable(
    "xi by distance",
    "With the distance-curve terms: xi over distance.",
    [
        _TRAIT,
        _text("term", FILE),
        _text("maf_class"),
        _text("ld_sign"),
        _count("distance", KEY),
        _COV,
        _XI,
        _estimate("xi_denominator"),
    ],
    "xi_p",
)
_INTERACTIONS = ResultTable(
    "Interaction windows",
    "Of `interactions` and `fit`, a row for each trait and window: theta.",
    [
        _TRAIT,
        _WINDOW,
        _text("test", PAGE),
        _THETA,
        _bounded(_TAGGED),
        *_MISFIT,
        _estimate("h2_additive", "h2 beside theta", PAGE),
        _estimate("h2_total"),
        _estimate("h2_ldsc", "h2 without theta", PAGE),
        _estimate("change", "the total's rise over a fit without theta", SPARE),
        _WEIGHT,
        ResultColumn("theta_allowance"),
    ],
    "theta_p",
)
_PARTNER_TERMS = ResultTable(
    "Interactions by the partner's annotation",
    "With `interaction_by`: theta by the partners' annotation.",
    [
        _TRAIT,
        _text("term", FILE),
        _WINDOW,
        _text("partners"),
        _THETA,
        _bounded(_estimate("with_base", "theta plus that of all partners", SPARE, p=PAGE)),
        replace(_TAGGED, shown=SPARE),
    ],
    "theta_p",
)
_COMPARISON = ResultTable(
    "Pair and interaction terms, apart and jointly",
    "Of `fit`: the joint estimates beside those of each kind of term apart.",
    [
        _TRAIT,
        _text("quantity"),
        _TERM,
        _bounded(_estimate("apart", shown=LEAD, p=SPARE)),
        _bounded(_estimate("joint", shown=LEAD, p=MAIN)),
    ],
    "joint_p",
)
_RG = ResultTable(
    "Genetic correlations",
    "Of `rg`, a row for each pair of traits: their genetic correlation and covariance.",
    [
        *_TRAIT_PAIR,
        ResultColumn("rg", shown=LEAD, se=True, z=True, p=MAIN),
        _estimate("gencov", "genetic covariance", PAGE),
        _estimate("intercept", "the cross-trait intercept", MINOR),
        *(_estimate(f"{name}_{trait}") for trait in (1, 2) for name in ("h2", "intercept")),
        _count("n_snps", MINOR),
        *map(_count, ("n_shared", "n_mismatched", "n_valid")),
        *(ResultColumn("mean_chi2_1"), ResultColumn("lambda_gc_1"), _estimate("ratio_1")),
        *(ResultColumn("mean_chi2_2"), ResultColumn("lambda_gc_2"), _estimate("ratio_2")),
        ResultColumn("mean_z1z2"),
        _text("diagnosis", SPARE),
    ],
    "rg_p",
)
_RG_INTERACTIONS = ResultTable(
    "Shared interactions",
    "Of `rg` with `interactions`: each pair's interaction coefficient.",
    [
        *_TRAIT_PAIR,
        _WINDOW,
        _text("test", SPARE),
        _THETA,
        replace(_TAGGED, shown=SPARE, interval=True),
        replace(_WEIGHT, shown=PAGE),
        _count("n_snps", PAGE),
    ],
    "theta_p",
)
_CELL_TYPES = ResultTable(
    "Cell types",
    "Of `celltypes`, a row for each trait and tested annotation: tau, its P value and FDR.",
    [
        _TRAIT,
        _TERM,
        replace(_TAU, shown=LEAD, p=MAIN),
        ResultColumn("fdr", "the Benjamini-Hochberg false discovery rate within the trait", MAIN),
        ResultColumn("fdr_log10p"),
        _count("n_snps", PAGE),
    ],
    "tau_p",
)
_CONTROLS = ResultTable(
    "Controls",
    "Of `celltypes`: the control annotations' coefficients.",
    [_TRAIT, _TERM, _text("control"), replace(_TAU, p=None)],
)

_FIT = {
    "summary": _summary(pairs=True, alpha=True),
    "snp_terms": _snp_terms(pairs=True),
    "pair_terms": _PAIR_TERMS,
    "xi_curve": _XI_CURVE,
    "interactions": replace(_INTERACTIONS, columns=[*_INTERACTIONS.columns, _WITHHELD]),
    "partner_terms": _PARTNER_TERMS,
    "comparison": _COMPARISON,
}


def _pooled(
    name: str, lead: list[ResultColumn], quantities: str, *last: ResultColumn
) -> ResultTable:
    """A table of `meta`: that of a fit, with these quantities pooled over its traits."""
    fitted = {column.name: column for column in _FIT[name].columns}
    pooled = [replace(fitted[q], p=fitted[q].p or FILE, pooled=True) for q in quantities.split()]
    p = "tagged_p" if name == "interactions" else _FIT[name].p  # theta may be blank
    return replace(_FIT[name], columns=[*lead, *pooled, _WITHHELD, *last], p=p)


_BONFERRONI = [_count("tests", PAGE), ResultColumn("significant", shown=PAGE, dtype=bool)]
_META = {
    "summary": _pooled("summary", [_count("n_traits", KEY)], "h2 scv shrinkage"),
    "snp_terms": _pooled(
        "snp_terms", [_TERM], "tau h2 scv enrichment scv_enrichment shrinkage tau_star"
    ),
    "pair_terms": _pooled(
        "pair_terms",
        [_TERM, _count("n_pairs", PAGE, "ordered pairs")],
        "omega cov xi cov_excess xi_excess",
        _text("enrichment_term", FILE),
    ),
    "interactions": _pooled(
        "interactions",
        [_WINDOW, _text("test", PAGE)],
        "theta tagged h2_additive h2_total h2_ldsc change",
        *_MISFIT,
    ),
    "heterogeneity": ResultTable(
        "Heterogeneity between traits",
        "Of `meta`: how much each pooled quantity differs between traits.",
        [
            *map(_text, ("table", "quantity", "term")),
            _count("n_traits", PAGE),
            ResultColumn("between_variance", shown=PAGE),
            ResultColumn("excess_variance", shown=PAGE),
            ResultColumn("q", "Cochran's Q", PAGE, p=PAGE),
            *_BONFERRONI,
        ],
        "q_p",
    ),
    "differences": ResultTable(
        "Differences between pair terms",
        "Of `meta`: the differences in xi by MAF, LD sign and distance.",
        [
            *map(_text, ("comparison", "quantity", "term1", "term2")),
            _estimate("difference", shown=PAGE, p=PAGE),
            _count("n_traits", PAGE),
            *_BONFERRONI,
        ],
        "difference_p",
    ),
    "slopes": ResultTable(
        "Slopes",
        "Of `meta`: the regression lines of xi on enrichment, and of h2 on SCV.",
        [
            *map(_text, ("line", "distance", "maf_class")),
            _count("ld_sign", KEY),
            _count("n_points", PAGE),
            ResultColumn("intercept", shown=PAGE),
            _bounded(_estimate("slope", shown=PAGE, p=PAGE)),
            *_BONFERRONI,
        ],
    ),
    "traits": ResultTable(
        "Traits",
        "Of `meta`: which traits were pooled, and why any were not.",
        [
            _TRAIT,
            ResultColumn("pooled", shown=PAGE, dtype=bool),
            _text("reason", PAGE),
            *(_estimate(name, shown=PAGE) for name in ("h2", "scv", "shrinkage")),
        ],
    ),
}

# By analysis and name. The matrices of `rg` are not here, as their columns are the traits.
TABLES: dict[str, dict[str, ResultTable]] = {
    "h2": {"summary": _summary(), "snp_terms": _snp_terms()},
    "pairs": {
        "summary": _summary(pairs=True),
        "snp_terms": _snp_terms(partitioned=False, pairs=True),
        "pair_terms": _PAIR_TERMS,
        "xi_curve": _XI_CURVE,
    },
    "interactions": {
        "summary": _summary(alpha=True),
        "snp_terms": _snp_terms(),
        "interactions": _INTERACTIONS,
        "partner_terms": _PARTNER_TERMS,
    },
    "fit": _FIT,
    "rg": {"summary": _summary(), "rg": _RG, "rg_interactions": _RG_INTERACTIONS},
    "celltypes": {"celltypes": _CELL_TYPES, "controls": _CONTROLS},
    "meta": _META,
}


def description(name: str) -> str:
    """What a table holds, in a sentence."""
    if name == "rg_matrix":
        return "Of `rg` without `against`: the correlations as a square table."
    return next(tables[name].description for tables in TABLES.values() if name in tables)


def conform(analysis: str, name: str, table: "pl.DataFrame") -> "pl.DataFrame":
    """A table with exactly its declared columns, in order, so that any two files concatenate.

    A column that it lacks is null, or False for `withheld`. A matrix is returned as it is.
    """
    import polars as pl

    if name not in TABLES[analysis]:
        return table
    empty = pl.DataFrame(schema=TABLES[analysis][name].dtypes)
    table = pl.concat([empty, table], how="diagonal_relaxed").select(empty.columns)
    flags = pl.selectors.by_name("withheld", require_all=False)
    return table.cast(empty.schema).with_columns(flags.fill_null(False))
