"""What each producer of summary statistics calls its columns, as data.

A producer's effect-allele rule is its entry for `A1`. docs/formats/sumstats.md explains the fields.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ldscope.formats.layout import MISSING, name_key

# Names that say that they hold the effect allele. Such a column beats any producer's rule.
STATED_EFFECT_ALLELE = (
    "EFFECT_ALLELE EFFECTALLELE EFF_ALLELE EA TESTED_ALLELE CODED_ALLELE INC_ALLELE "
    "A1_EFFECT A2_EFFECT"
)

# Each field's names, best first, in the form of `name_key`.
USUAL_NAMES: Mapping[str, str] = {
    "SNP": "RSID RSIDS RS_ID RS RS_NUMBER RS_NUMBERS SNP SNPID SNP_ID MARKERNAME MARKER_NAME "
    "MARKERID MARKER_ID MARKER VARIANT_ID ID VARIANT PREDICTOR NAME",
    "CHR": "CHR CHROM CHROMOSOME CHR_NAME CHR_ID HG19CHRC",
    "BP": "BP POS POSITION BASE_PAIR_LOCATION BPOS CHR_POSITION POS_B37 POSITION_GRCH37 BP_HG19 "
    "POS_HG19 POS_B38 POS_HG38",
    # ALLELE1, REF and ALT are not here: which is the effect allele depends on the producer.
    "A1": f"{STATED_EFFECT_ALLELE} A1",
    "A2": "OTHER_ALLELE OTHERALLELE NON_EFFECT_ALLELE NONEFFECT_ALLELE NONEFFECTALLELE NEA OA "
    "NON_CODED_ALLELE NONCODED_ALLELE DEC_ALLELE A2_OTHER A2 A0",
    "Z": "Z ZSCORE Z_SCORE Z_STAT ZSTAT Z_VALUE ZVAL GC_ZSCORE T_STAT T_VALUE",
    "BETA": "BETA B EFFECT EFFECTS EFFECT_SIZE LOG_ODDS LOGOR LOG_OR LOG(OR) LNOR STDBETA ESTIMATE",
    "OR": "OR ODDS_RATIO ODDSRATIO HAZARD_RATIO HR",
    "SE": "SE STANDARD_ERROR STDERR STD_ERR STD_ERROR SEBETA SE_BETA BETA_SE LOG(OR)_SE "
    "STDERRLOGOR LOGOR_SE",
    "LOWER": "CI_LOWER L95 OR_95L OR_L95 OR_LOWER LOWER_CI CI95_LOWER BETA_95L "
    "OR_95CI_LOWER OR_LCI95 LCI",
    "UPPER": "CI_UPPER U95 OR_95U OR_U95 OR_UPPER UPPER_CI CI95_UPPER BETA_95U "
    "OR_95CI_UPPER OR_UCI95 UCI",
    "CHISQ": "CHISQ CHI2 CHI_SQ CHISQUARE",
    "SCORE": "",
    "VAR": "",
    "SIGN": "",
    "LOG10P": "LOG10P LOG10_P MLOG10P MLOGP NEG_LOG_10_P_VALUE NEG_LOG10_P NEGLOG10P "
    "NEGLOG10_PVAL MINUS_LOG10_PVAL MINUSLOG10P PVALUE_NEG_LOG10 _LOG10(P) _LOG10P LP "
    "LOG10_PVALUE LOG10_PVAL NEG_LOG10_PVALUE NEG_LOG10_PVAL PVALUE_LOG10",
    "P": "P PVALUE P_VALUE PVAL P_VAL GC_PVALUE",
    "N": "N N_TOTAL TOTAL_N NTOTAL N_SAMPLES NUM_SAMPLES SAMPLE_SIZE SAMPLESIZE TOTALSAMPLESIZE "
    "TOTALN TOTAL_SAMPLE_SIZE N_ANALYZED NSUM OBS_CT N_OBS NMISS WEIGHT",
    "N_CASES": "N_CASES N_CASE NCASES NCASE N_CAS NCAS NCA CASES_N NUM_CASES CASES "
    "N_EVENT N_EVENTS",
    "N_CONTROLS": "N_CONTROLS N_CONTROL NCONTROLS NCONTROL N_CON NCON NCO N_CTRL CONTROLS_N "
    "NUM_CONTROLS CONTROLS N_CENSOR N_CENSORED",
    "N_EFF": "NEFF N_EFF N_EFFECTIVE EFFECTIVE_N EFFECTIVE_SAMPLE_SIZE EFFECTIVEN EFFN "
    "EFF_N NEFF_TOTAL TOTAL_NEFF NEFF_SUM SUM_NEFF SUMNEFF",
    "N_EFF_HALF": "NEFF_HALF NEFFDIV2",
    "FREQ": "EAF EFFECT_ALLELE_FREQUENCY EFFECT_ALLELE_FREQ EFFECTALLELEFREQ A1FREQ A1_FREQ "
    "FREQ_A1 AF1 FREQ1 FRQ FREQ AF FRQ_U F_U FCON FREQ_TESTED_ALLELE_IN_HRS FREQ_TESTED_ALLELE",
    "MAF": "MAF MINOR_AF ALL_MAF IMPMAF FREQ_MAF_HAPMAP",
    "INFO": "INFO IMPINFO IMPUTATIONINFO INFO_SCORE MACH_R2 MACHR2 RSQ",
    "TEST": "TEST MODEL",
    "FLAG": "ERRCODE",
    "VARIANT": "",
    "PHENOTYPE": "PHENOTYPE PHENO TRAIT PHENOTYPE_ID PHENO_ID TRAIT_ID PHENOTYPE_NAME PHENO_NAME "
    "TRAIT_NAME PHENOCODE OUTCOME ENDPOINT",
    "TRAIT": "",
}

# Patterns for the values of TEST. The first additive test that a file has is read.
ADDITIVE_TESTS = ("ADD|ADDITIVE", "TREND", "ALLELIC", r"ADD(-(?!INT)\w+)+")
OTHER_TESTS = r"(DOM|REC|GENO|HET|HOM|DOMINANT|RECESSIVE|GENOTYPIC)([-_].*)?"
JOINT_TESTS = r"DOMDEV|ADDx.+"  # PLINK fits these beside ADD, which changes its meaning

# Values of FLAG, in capitals: those of a failed test, or for some columns those of a sound one.
FAILED_MARKS = ("TRUE", "TEST_FAIL")
SOUND_MARKS = {"ERRCODE": MISSING, "CONVERGED": ("TRUE", "T", "1", *MISSING)}

# Columns that hold a site's two alleles and do not say which has the effect.
ALLELE_PAIRS = (
    *(("REF", "ALT"), ("A1", "A2"), ("ALLELE1", "ALLELE2"), ("ALLELE_1", "ALLELE_2")),
    *(("ALLELE0", "ALLELE1"), ("ALLELEA", "ALLELEB"), ("ALLELE_A", "ALLELE_B")),
    *(("REF_ALLELE", "ALT_ALLELE"), ("REFERENCE_ALLELE", "ALTERNATE_ALLELE")),
    *(("MAJOR_ALLELE", "MINOR_ALLELE"), ("MAJOR", "MINOR")),
)


@dataclass(frozen=True)
class Dialect:
    """One producer's layout."""

    name: str
    signature: str
    """A header that has all of these names is in this dialect. `A|B` asks for either."""
    names: Mapping[str, str] = field(default_factory=dict)
    """A field's names, best first, where they take the place of the usual ones."""
    omits_alleles: bool = False
    """The producer writes effects with no allele, so that is no sign of a damaged header."""
    packed: Mapping[str, str] = field(default_factory=dict)
    """The fields whose column holds a list such as `INFO=0.9;MAC=7`, and each one's key in it."""
    zero_if_blank: tuple[str, ...] = ()
    """The fields that the producer leaves blank for a count of 0."""
    halves_neff: bool = False
    """A column named Neff is half the effective N, unless the counts rule that out."""
    unturned_z: bool = False
    """The producer swaps alleles and turns the effect with them, but copies an author's Z."""
    advice: str = ""
    """What to add when the header does not give N or the effect allele."""


_ALT = {"A1": "ALT", "A2": "REF"}
_ALT_FREQUENCY = "AF_ALT ALT_AF ALT_FREQ ALT_FREQS ALTFREQ POOLED_ALT_AF"
_GMMAT = {"A1": "A2 ALT ALLELE2", "A2": "A1 REF ALLELE1"}
_MUNGESUMSTATS_MARKS = (  # the columns that it adds when asked to mark its changes
    "IMPUTATION_SNP|IMPUTATION_CHR|IMPUTATION_BP|IMPUTATION_A1|IMPUTATION_A2|IMPUTATION_BETA|"
    "IMPUTATION_SE|IMPUTATION_N|IMPUTATION_NEFF|IMPUTATION_Z_SCORE|IMPUTATION_Z_SCORE_P|"
    "IMPUTATION_Z_SCORE_BETA_SE|IMPUTATION_GEN_BUILD|IMPUTATION_P_FOR_ZERO|CONVERT_N_INTEGER|"
    "CONVERT_MULTI_RS_SNP|CONVERT_SMALL_P_0|CONVERT_LARGE_P_1|CONVERT_NEG_P_0"
)


def _perhaps_mungesumstats(signature: str) -> Dialect:
    return Dialect(
        "a table that may be MungeSumstats' output",
        f"SNP CHR BP A1 A2 {signature}",
        {"A1": STATED_EFFECT_ALLELE, "A2": ""},
        advice="MungeSumstats gives the effect of A2, or with save_format='LDSC' that of A1.",
    )


def _pan_ukb(group: str) -> Dialect:
    # Releases differ in whether `pval_*` holds P or its natural log, so that is not read.
    stems = {"BETA": "BETA", "SE": "SE", "LOG10P": "NEGLOG10_PVAL", "FLAG": "LOW_CONFIDENCE"}
    names = {name: f"{stem}_{group}" for name, stem in stems.items()}
    names["FREQ"] = f"AF_{group} AF_CONTROLS_{group}"
    return Dialect(f"Pan-UKB ({group})", f"REF ALT BETA_{group} SE_{group}", _ALT | names)


DIALECTS = (
    Dialect(
        "GWAS-VCF",
        "REF ALT ES|EZ SS|NS|NE|LP",
        _ALT
        | {"BETA": "ES", "Z": "EZ", "INFO": "SI"}
        | {"N": "SS NS N", "N_CASES": "NC", "N_CONTROLS": "CONTROLS", "N_EFF": "NE"},
    ),
    Dialect("GMMAT's Wald test", "AF BETA PVAL CONVERGED", _GMMAT | {"FLAG": "CONVERGED"}),
    Dialect("GMMAT's score test", "AF SCORE VAR PVAL", _GMMAT | {"SCORE": "SCORE", "VAR": "VAR"}),
    _perhaps_mungesumstats(f"Z N {_MUNGESUMSTATS_MARKS}"),
    Dialect("MungeSumstats' output", f"SNP A1 A2 {_MUNGESUMSTATS_MARKS}", {"A1": "A2", "A2": "A1"}),
    _perhaps_mungesumstats("FLIPPED"),
    _perhaps_mungesumstats("END FILTER"),  # what it keeps of a GWAS-VCF
    Dialect(
        "EPACTS",
        "MARKER_ID NS PVALUE BEGIN|BEG|CALLRATE",
        {"VARIANT": "MARKER_ID", "BP": "BEGIN BEG", "Z": "TSTAT ZSTAT SCORE"}
        | {"N": "NS", "N_CASES": "NS_CASE N_CASE", "N_CONTROLS": "NS_CTRL N_CTRL"},
    ),
    Dialect(
        "REGENIE's --htp",  # Effect is an odds ratio for a binary trait
        "NAME REF ALT EFFECT LCI_EFFECT UCI_EFFECT",
        _ALT
        | {"SNP": "NAME", "BETA": "EFFECT", "OR": "EFFECT", "FREQ": "AAF", "TEST": "MODEL"}
        | {"LOWER": "LCI_EFFECT", "UPPER": "UCI_EFFECT", "SIGN": "INFO", "LOG10P": "INFO"},
        packed={"INFO": "INFO", "SIGN": "REGENIE_BETA", "LOG10P": "LOG10P"},
        zero_if_blank=("N_CONTROLS",),
    ),
    Dialect("PLINK 2", "ID A1 OBS_CT", {"A2": "OMITTED AX A2"}),
    Dialect("PLINK 1.9's .qassoc", "SNP NMISS R2 T", {"Z": "T"}, omits_alleles=True),
    Dialect("PLINK 1.9", "SNP NMISS|F_U", {"Z": "STAT T"}),
    Dialect("PLINK 1.9's meta-analysis", "SNP N P(R)", {"N": "WEIGHT"}),  # N counts studies
    Dialect(
        "REGENIE",
        "GENPOS ID ALLELE0 ALLELE1",
        {"A1": "ALLELE1", "A2": "ALLELE0", "BP": "GENPOS", "FLAG": "EXTRA"},
    ),
    Dialect(
        "BOLT-LMM",  # BETA and SE are of the infinitesimal model
        "ALLELE1 ALLELE0 P_BOLT_LMM_INF|P_BOLT_LMM|P_LINREG",
        {"A1": "ALLELE1", "A2": "ALLELE0", "P": "P_BOLT_LMM_INF P_BOLT_LMM P_LINREG"},
    ),
    Dialect(
        "GEMMA",
        "RS PS ALLELE1 ALLELE0",
        {"A1": "ALLELE1", "A2": "ALLELE0", "BP": "PS", "P": "P_WALD P_LRT P_SCORE"},
    ),
    Dialect(
        "SAIGE",  # also BioBank Japan's later releases
        "ALLELE1 ALLELE2 AF_ALLELE2|AC_ALLELE2|TSTAT",
        {"A1": "ALLELE2", "A2": "ALLELE1", "FREQ": "AF_ALLELE2"},
    ),
    Dialect(
        "All of Us or Hail",
        "LOCUS ALLELES",
        {"SNP": f"{USUAL_NAMES['SNP']} LOCUS", "VARIANT": "ALLELES", "FREQ": "AF_ALLELE2 AF"},
    ),
    Dialect(
        "METAL",
        "ALLELE1 ALLELE2 FREQ1|STDERR|WEIGHT|DIRECTION",
        {"A1": "ALLELE1", "A2": "ALLELE2", "LOG10P": "LOG(P)"},
    ),
    Dialect(
        "GIANT",
        "ALLELE1 ALLELE2 FREQ_ALLELE1_HAPMAPCEU|FREQALLELE1HAPMAPCEU",
        {"A1": "ALLELE1", "A2": "ALLELE2", "FREQ": "FREQ_ALLELE1_HAPMAPCEU FREQALLELE1HAPMAPCEU"},
    ),
    Dialect(
        "SNPTEST",
        "ALLELEA|ALLELE_A ALLELEB|ALLELE_B FREQUENTIST_ADD_PVALUE|FREQUENTIST_ADD_BETA_1",
        {
            "SNP": "RSID ALTERNATE_IDS ID",
            "A1": "ALLELEB ALLELE_B",
            "A2": "ALLELEA ALLELE_A",
            "BETA": "FREQUENTIST_ADD_BETA_1",
            "SE": "FREQUENTIST_ADD_SE_1",
            "P": "FREQUENTIST_ADD_PVALUE",
            "N": "ALL_TOTAL",
            "N_CASES": "CASES_TOTAL",
            "N_CONTROLS": "CONTROLS_TOTAL",
            "INFO": "FREQUENTIST_ADD_INFO INFO",
        },
    ),
    Dialect("BGENIE", "RSID A_0 A_1", {"A1": "A_1", "A2": "A_0"}),
    Dialect("fastGWA", "SNP A1 A2 AF1 BETA SE"),
    Dialect(
        "LDAK",
        "PREDICTOR A1 A2",
        {
            "Z": "Z WALD_STAT",
            "CHISQ": "STAT",
            "SIGN": "DIRECTION",
            "SE": "SE SD",
            "P": "P WALD_P",
            "BP": "BASEPAIR",
        },
    ),
    Dialect(
        "MTAG",
        "MTAG_Z|MTAG_BETA|MTAG_PVAL",
        {"Z": "MTAG_Z", "BETA": "MTAG_BETA", "SE": "MTAG_SE", "P": "MTAG_PVAL", "N": ""},
        advice="MTAG's N column is that of its input, and does not go with mtag_z. The sample size "
        "to give is the GWAS-equivalent N in MTAG's log.",
    ),
    Dialect(
        "the GWAS Catalog's harmonised columns",
        "HM_EFFECT_ALLELE HM_OTHER_ALLELE",
        {
            "SNP": "HM_RSID HM_VARIANT_ID",
            "CHR": "HM_CHROM",
            "BP": "HM_POS",
            "A1": "HM_EFFECT_ALLELE",
            "A2": "HM_OTHER_ALLELE",
            "BETA": "HM_BETA",
            "OR": "HM_ODDS_RATIO",
            "LOWER": "HM_CI_LOWER",
            "UPPER": "HM_CI_UPPER",
            "FREQ": "HM_EFFECT_ALLELE_FREQUENCY",
        },
        unturned_z=True,
    ),
    Dialect(
        "harmonised GWAS-SSF", "EFFECT_ALLELE HM_CODE|HM_COORDINATE_CONVERSION", unturned_z=True
    ),
    Dialect("GWAS-SSF", "BASE_PAIR_LOCATION EFFECT_ALLELE"),
    Dialect(
        "the Neale lab's UK Biobank results",
        "VARIANT N_COMPLETE_SAMPLES|NCOMPLETESAMPLES",
        {
            "VARIANT": "VARIANT",
            "Z": "TSTAT",
            "N": "N_COMPLETE_SAMPLES NCOMPLETESAMPLES",
            "FLAG": "LOW_CONFIDENCE_VARIANT",
        },
    ),
    *map(_pan_ukb, ("EUR", "META_HQ", "META", "AFR", "AMR", "CSA", "EAS", "MID")),
    Dialect("deCODE", "NAME RSIDS EFFECTALLELE OTHERALLELE"),
    Dialect("the Million Veteran Program", "SNP_ID REF ALT EA", {"INFO": "R2"}),
    Dialect("PGC's VCF-like table", "ID A1|EA IMPINFO"),
    Dialect("PGC's daner", "SNP A1 A2 NGT|NCA|FRQ_U", halves_neff=True),
    Dialect(
        "GLGC or RAREMETAL",
        "REF ALT POOLED_ALT_AF EFFECT_SIZE",
        _ALT | {"FREQ": "POOLED_ALT_AF", "SE": "SE EFFECT_SIZE_SD"},
    ),
    Dialect("FinnGen or PheWeb", "REF ALT SEBETA", _ALT | {"FREQ": f"{_ALT_FREQUENCY} AF"}),
    Dialect("BioBank Japan", "SNP REF ALT FRQ RSQ", _ALT),
    Dialect(
        "a table with the frequency of ALT",
        f"REF ALT {_ALT_FREQUENCY.replace(' ', '|')}",
        _ALT | {"FREQ": _ALT_FREQUENCY},
    ),
    Dialect("a table with alleles 0 and 1", "ALLELE0 ALLELE1", {"A1": "ALLELE1", "A2": "ALLELE0"}),
    Dialect(
        "GWAMA",  # its `effects` holds each study's direction
        "REFERENCE_ALLELE OTHER_ALLELE",
        {"A1": "REFERENCE_ALLELE", "BETA": USUAL_NAMES["BETA"].replace(" EFFECTS ", " ")},
    ),
    Dialect("LDSC summary statistics", "SNP Z N"),
    Dialect("a table with the usual column names", ""),
)

KNOWN_NAMES = frozenset(
    name
    for dialect in DIALECTS
    for names in (dialect.signature, *dialect.names.values(), *USUAL_NAMES.values())
    for name in names.replace("|", " ").split()
)
COUNTED_GROUP = re.compile(r"FRQ_([AU])_(\d+)")  # daner's frequencies in cases and controls
TRAIT_SUFFIX = re.compile(r"(BETA|SE|CHISQ|LOG10P)_(Y\d+)")  # REGENIE's --no-split


def recognise(header: Sequence[str]) -> Dialect:
    """The first dialect whose signature the header has."""
    keys = {COUNTED_GROUP.sub(r"FRQ_\1", name_key(name)) for name in header}
    return next(
        dialect
        for dialect in DIALECTS
        if all(keys.intersection(choice.split("|")) for choice in dialect.signature.split())
    )
