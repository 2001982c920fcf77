"""One GWAS, written in each producer's layout. Its effect allele is A, and the other is G."""

import zipfile

import numpy as np
import polars as pl
import pytest
from matching import match, read_trait
from scipy.special import log_ndtr

import ldscope
from ldscope.errors import InputError
from ldscope.sumstats.reader import Filters

COUNT = 200
RNG = np.random.default_rng(1)
Z, SE = RNG.normal(0, 1.5, COUNT), RNG.uniform(0.002, 0.004, COUNT)
BP = np.arange(1, COUNT + 1) * 100
LN_P = log_ndtr(-np.abs(Z)) + np.log(2)
VALUES = {
    "id": [f"rs{i}" for i in BP],
    "variant": [f"1:{i}:G:A" for i in BP],
    **{"bp": BP, "z": Z, "se": SE, "b": Z * SE, "or": np.exp(Z * SE), "chi": Z**2},
    **{"p": np.exp(LN_P), "lp": -LN_P / np.log(10), "sign": np.sign(Z), "var": SE**2},
    **{"low": np.exp((Z - 1.959964) * SE), "high": np.exp((Z + 1.959964) * SE)},
    **{"b4": (Z * SE).round(4), "se4": SE.round(4), "p2": np.exp(LN_P).round(2), "-b": -Z * SE},
    **{"-z": -Z, "u": Z / SE, "v": SE**-2, "l": (Z - 1.959964) * SE, "h": (Z + 1.959964) * SE},
    "epacts": [f"1:{i}_G/A_Intron:GENE" for i in BP],
    "locus": [f"chr1:{i}" for i in BP],
    "list": ['["G","A"]'] * COUNT,
    "info": [f"REGENIE_BETA={b};INFO=0.9" for b in Z * SE],
}
PANEL = pl.DataFrame({"SNP": VALUES["id"], "CHR": "1", "BP": BP, "A1": "A", "A2": "G"})


def table(layout):
    cells = [word.split("=") for word in layout.split()]
    return pl.DataFrame({name: VALUES.get(key, [key] * COUNT) for name, key in cells})


@pytest.fixture
def saved(tmp_path):
    def saved(layout):
        table(layout).write_csv(tmp_path / "gwas", separator="\t")
        return tmp_path / "gwas"

    return saved


@pytest.mark.parametrize(
    "layout",
    [
        "CHR=1 SNP=id BP=bp A1=A TEST=ADD NMISS=900 BETA=b STAT=z P=p",
        "CHR=1 SNP=id BP=bp A1=A F_A=0.2 F_U=0.2 A2=G CHISQ=chi P=p OR=or N=900",
        "chr=1 rs=id ps=bp n_obs=900 allele1=A allele0=G af=0.2 beta=b se=se p_wald=p",
        "alternate_ids=x rsid=id chromosome=NA position=bp alleleA=G alleleB=A all_total=900 "
        "frequentist_add_pvalue=p frequentist_add_beta_1=b frequentist_add_se_1=se",
        "MarkerName=variant Allele1=a Allele2=g Weight=900 Zscore=z P-value=p Direction=++",
        "CHR=1 POS=bp SNPID=x Allele1=G Allele2=A AF_Allele2=0.2 N=900 BETA=b SE=se p.value=p",
        "chr=1 pos=bp ref=G alt=A beta_meta=-b se_meta=se beta_EUR=b se_EUR=se N=900",
        "SNP=id CHR=1 POS=bp REF=G ALT=A Frq=0.2 Rsq=0.9 BETA=b SE=se P=p N=900",
        "MarkerName=id Allele1=a Allele2=g Freq.Allele1.HapMapCEU=0.2 b=b4 SE=se4 p=p N=900",
        "rsID=id REF=G ALT=A N=900 POOLED_ALT_AF=0.2 EFFECT_SIZE=b SE=se pvalue_neg_log10=lp",
        "Chrom=chr1 Pos=bp Name=x rsids=NA effectAllele=A otherAllele=G Beta=b SE=se N=900",
        "SNP_ID=id ref=A alt=G ea=A af=0.2 num_samples=900 or=or pval=p r2=0.9",
        "ID=id A1=A A2=G BETA=b SE=se PVAL=p IMPINFO=1 NEFFDIV2=450",
        "Predictor=variant A1=A A2=G Direction=sign Stat=chi n=900",
        "hm_rsid=id hm_other_allele=G hm_effect_allele=A hm_beta=b hm_odds_ratio=NA "
        "effect_allele=G other_allele=A beta=-b standard_error=se n=900",
        "SNP=id EA=A NEA=G OR=or L95=low U95=high Ncase=100 Ncontrol=800",
        "SNP=id A1=G A2=A effect_allele=A BETA=b SE=se P=p2 Neff=900",
        "SNP=id A1=A A2=G OR=or LOG10P=lp N=900",
        "ID=id REF=A ALT=G A1=A ALT_FREQS=0.2 BETA=b SE=se N=900",
        "SNP=id REF=A ALT=G tested_allele=A beta=b sebeta=se N=900",
        "SNP=id Allele1=G Allele2=A coded_allele=A Effect=b StdErr=se N=900",
        "SNP=id A1=G A2=A A2_effect=A BETA=b SE=se N=900",
        "rs_number=id reference_allele=A other_allele=G eaf=-9 OR=or z=z n_samples=900 effects=+-",
        "SNP=id EA=A NEA=G BETA=b neg_log10_pvalue=lp Cases=100 Controls=800",
        "SNP=id EA=A NEA=G OR=or LCI=low UCI=high N=900",
        "CHR=1 SNP=id cM=0 POS=bp A1=G A2=A N=900 AF=0.2 BETA=b SE=se PVAL=p converged=TRUE",
        "SNP=id RSID=id CHR=1 POS=bp A1=G A2=A N=900 AF=0.2 SCORE=u VAR=v PVAL=p",
        "SNP=id CHR=1 POS=bp REF=G ALT=A N=900 MISSRATE=0 AF=0.2 SCORE=u VAR=v PVAL=p",
        "SNP=id CHR=1 BP=bp A1=G A2=A FRQ=0.2 BETA=b SE=se P=p N=900 IMPUTATION_SNP=NA",
        "#CHROM=1 BEGIN=bp END=bp MARKER_ID=epacts NS=900 MAF=0.2 PVALUE=p BETA=b SEBETA=se R2=0",
        "#CHROM=1 BEG=bp END=bp MARKER_ID=epacts NS=900 PVALUE=p SCORE=z NS.CASE=100 NS.CTRL=800",
        "locus=locus alleles=list AF_Allele2=0.2 BETA=b SE=se Pvalue=p Pvalue_log10=lp N=900",
        "Name=id Chr=1 Pos=bp Ref=G Alt=A Trait=Y Model=ADD-WGR-LR Effect=b LCI_Effect=l "
        "UCI_Effect=h Pval=p AAF=0.2 Num_Cases=900 Num_Controls=NA Info=MAC",
        "Name=id Chr=1 Pos=bp Ref=G Alt=A Trait=Y Model=ADD-WGR-FIRTH Effect=or LCI_Effect=low "
        "UCI_Effect=high Pval=p AAF=0.2 Num_Cases=100 Num_Controls=800 Info=info",
        "CHROM=1 GENPOS=bp ID=id ALLELE0=G ALLELE1=A N=900 TEST=ADD BETA.Y1=b SE.Y1=se EXTRA=NA",
        "MarkerID=id Allele1=G Allele2=A AF_Allele2=0.2 BETA=b SE=se N_event=100 N_censor=800",
        "MarkerName=id Allele1=a Allele2=g Effect=b StdErr=se Direction=++ TotalN=900",
        "rsid=id effect_allele=A other_allele=G beta=b z=-z n=900 hm_code=11",
        "SNP=id EFFECT_ALLELE=1 NON_EFFECT_ALLELE=3 BETA=b SE=se N=900",
    ],
)
def test_layouts_give_the_truth(saved, layout):
    matched = match(read_trait(saved(layout)), PANEL, signed=True)
    np.testing.assert_allclose(matched.z, Z, atol=1e-3)
    assert (matched.n == 900).all()


@pytest.mark.parametrize(
    ("layout", "message", "columns"),
    [
        ("REF=A ALT=G BETA=b SE=se", "whether REF or ALT", {"A1": "REF"}),
        ("Allele1=G Allele2=A BETA=b SE=se", "whether Allele1 or Allele2", {"a1": "allele2"}),
        ("A1=A A2=G BETA=or SE=se", "odds ratios", {"OR": "BETA"}),
        ("A1=A A2=G OR=b SE=se", "odds ratios", {"BETA": "OR"}),
        ("A1=A A2=G BETA=b P=lp", "does not hold P", {"LOG10P": "P"}),
        ("A1=A A2=G BETA=b SE=var P=p", "mislabelled", {"SE": ""}),
        ("A1=A A2=G Z=chi BETA=b SE=se", "mislabelled", {"Z": ""}),
        ("A1=A A2=G BETA.Y1=-b SE.Y1=se BETA.Y2=b SE.Y2=se", "Y1, Y2", {"TRAIT": "Y2"}),
        ("CHR=1 BP=bp A1=G A2=A BETA=b SE=se flipped=NA", "MungeSumstats", {"A1": "A2"}),
        ("A1=A A2=G slope=b P=p", "no signed effect", {"BETA": "slope"}),
    ],
)
def test_a_doubtful_header_is_refused_and_the_remedy_works(saved, layout, message, columns):
    path = saved(f"SNP=id N=900 {layout}")
    with pytest.raises(InputError, match=message):
        ldscope.munge(path, path.with_name("out.gz"))
    matched = match(read_trait(path, columns=columns), PANEL, signed=True)
    np.testing.assert_allclose(matched.z, Z, atol=1e-3)


def test_an_unclear_effect_allele_serves_unsigned_fits_alone(saved):
    trait = read_trait(saved("SNP=id REF=A ALT=G BETA=b SE=se N=900"))
    np.testing.assert_allclose(match(trait, PANEL).z ** 2, Z**2)
    assert not trait.signed


def test_plinks_count_of_studies_is_no_sample_size(saved):
    with pytest.raises(InputError, match="no sample-size column"):
        read_trait(saved("SNP=id A1=A A2=G N=3 P=p P(R)=p OR=or OR(R)=or"))


def test_qassoc_serves_unsigned_fits_alone(saved):
    path = saved("CHR=1 SNP=id BP=bp NMISS=900 BETA=b SE=se R2=0.01 T=z P=p")
    np.testing.assert_allclose(match(read_trait(path), PANEL).z ** 2, Z**2)
    with pytest.raises(InputError, match="names no effect allele"):
        ldscope.munge(path, path.with_name("out.gz"))


def test_filters_count_what_they_remove():
    rows = table("SNP=id Z=z N=900").head(4)
    rows = rows.with_columns(
        INFO=pl.Series([0.5, 1, None, 1]), EAF=pl.Series([0.1, 1, None, 0.002])
    )
    assert read_trait(rows).losses == {"INFO below 0.6": 1, "MAF below 0.001": 1}
    assert read_trait(rows, filters=Filters(0, 0.01)).losses == {"MAF below 0.01": 2}


@pytest.mark.parametrize("kind", ["parquet", "zip"])
def test_containers_are_read_whole_or_refused(tmp_path, kind):
    rows, path = table("SNP=id A1=A A2=G BETA=b P=p N=900"), tmp_path / "gwas[1]"
    if kind == "parquet":
        rows.write_parquet(path)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("gwas.csv", rows.write_csv())
    np.testing.assert_allclose(read_trait(path).table["Z"], Z, atol=1e-9)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_trait(path)


def test_a_vcf_with_two_traits_and_two_alts(tmp_path):
    lines = [
        "##SAMPLE=<ID=b,TotalControls=800,TotalCases=100>",
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b",
        "1 5 rs1 G A,C . PASS . ES:SE 9,9:1,1 1,3:0.5,1",
        "1 6 rs2 G A . PASS . SE:ES:SS 1:9:9 2:-1:70",
    ]
    (path := tmp_path / "gwas.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    with pytest.raises(InputError, match="TRAIT"):
        read_trait(path)
    rows = read_trait(path, columns={"TRAIT": "b"}).table.select("SNP", "A1", "Z", "N").rows()
    assert sorted(rows) == [("rs1", "A", 2, 900), ("rs1", "C", 3, 900), ("rs2", "A", -0.5, 70)]
