"""A test panel as VCF, BCF, BGEN and .pgen dosages, written without any of ldscope's code."""

import cyvcf2
import numpy as np
import pgenlib
from bgen import BgenWriter
from panels import write_bed, write_pgen

FIELDS = {"GT": "1,Type=String", "HDS": ".,Type=Float", "DS": "A,Type=Float", "GP": "G,Type=Float"}
CALLS = {0: "0/0", 1: "1|0", 2: "1/1", -9: "./."}


def write_records(path, records, people):
    """Records of space-separated cells from CHROM on, less QUAL and FILTER."""
    rows = [record.split() for record in records]
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={name}>" for name in dict.fromkeys(row[0] for row in rows)),
        *(f'##FORMAT=<ID={key},Number={kind},Description="">' for key, kind in FIELDS.items()),
        *['##INFO=<ID=AA,Number=1,Type=String,Description="">'] * any("AA=" in r for r in records),
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people]),
        *("\t".join([*row[:5], ".", ".", *row[5:]]) for row in rows),
    ]
    plain = path if path.suffix == ".vcf" else path.with_name("source.txt")
    plain.write_text("\n".join(lines) + "\n")
    if plain != path:
        with cyvcf2.VCF(plain) as source:
            writer = cyvcf2.Writer(str(path), source, "wb" if path.suffix == ".bcf" else "wz")
            for variant in source:
                writer.write_record(variant)
            writer.close()
        plain.unlink()
    return path


def write_panel(path, panel, dosages=None):
    """In the format that the ending names. Dosages, NaN where missing, replace the calls."""
    people = [f"p{i}" for i in range(panel.calls.shape[1])]
    if path.suffix == ".bed":
        return write_bed(path.with_suffix(""), panel)
    if path.suffix == ".pgen":
        write_pgen(path.with_suffix(""), panel)
        if dosages is not None:
            shape = {"sample_ct": len(people), "variant_ct": len(dosages), "dosage_present": True}
            with pgenlib.PgenWriter(bytes(path), nonref_flags=False, **shape) as writer:
                writer.append_dosages_batch(np.nan_to_num(dosages, nan=-9))
        return path
    if path.suffix == ".bgen":
        layout = 2 if dosages is None else 1  # whose steps of 1/32,768 hold 32nds exactly
        dosages = np.where(panel.calls < 0, np.nan, panel.calls) if dosages is None else dosages
        with BgenWriter(path, len(people), people, "zlib", layout) as writer:
            for snp, bp, row in zip(panel.ids, panel.bp, dosages, strict=True):
                triples = np.maximum(1 - np.abs(row[:, None] - np.arange(3.0)), 0)
                site = (snp, snp, panel.chromosome, int(bp), ["G", "A"])
                writer.add_variant(*site, triples)
        path.with_suffix(".bgen.bgi").unlink()
        return path
    cells = [["GT", *map(CALLS.get, row)] for row in panel.calls.tolist()]
    if dosages is not None:
        cells = [["DS", *(str(x).replace("nan", ".") for x in row)] for row in dosages.tolist()]
    sites = zip(panel.bp, panel.ids, cells, strict=True)
    records = [f"{panel.chromosome} {bp} {snp} G A . {' '.join(row)}" for bp, snp, row in sites]
    return write_records(path, records, people)


def blur(panel, seed):
    """Dosages in 32nds, which every format holds, with a third of the SNPs left as hard calls."""
    rng = np.random.default_rng(seed)
    noise = rng.integers(-10, 10, panel.calls.shape) / 32 * (rng.random((len(panel.bp), 1)) > 1 / 3)
    return np.where(panel.calls < 0, np.nan, np.clip(panel.calls + noise, 0, 2))
