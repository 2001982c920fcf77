"""What to say to the usual first mistakes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

_MISSING = {
    "scores": "A fit needs LD scores. Without genotypes, name a published set, such as `--scores "
    "ldsc-eur` (`ldscope reference list` shows all). With genotypes, first run `ldscope score "
    "PANEL --out STORE`.",
    "sumstats": "Name the GWAS files, as they were downloaded, before or after the options.",
    "panel": "Name the genotypes, or a published panel such as 1000g-eur.",
}
_NEED_OWN_SCORES = ("pairs", "interactions", "fit")
_OWN_SCORES = (
    "This fit needs more than LD scores, so first score genotypes, best those of the GWAS's own "
    "individuals: `ldscope score PANEL --derived minor --out STORE`."
)
_LDSC_FLAGS = {
    "--h2": "`ldscope h2 FILE`",
    "--rg": "`ldscope rg FILE FILE`",
    "--h2-cts": "`ldscope celltypes FILE`",
    "--l2 --bfile --pfile --vcf": "`ldscope score PANEL`",
    "--sumstats": "the file's name with no option before it",
    "--ref-ld --ref-ld-chr": "--scores",
    "--w-ld --w-ld-chr": "--weights",
    "--frqfile --frqfile-chr": "--frq",
    "--ref-ld-chr-cts": "--ldcts",
    "--n-blocks": "--blocks",
    "--N": "--n",
    "--ld-wind-cm --ld-wind-kb --ld-wind-snps": "--window, such as 1cM or 500kb",
    "--print-snps": "--regression-snps",
    "--merge-alleles": "--panel in `ldscope munge`, and nothing in a fit",
    "--signed-sumstats --snp --a1 --a2 --p --N-col": "--column FIELD=NAME",
    "--overlap-annot --thin-annot --print-coefficients --print-delete-vals": "nothing",
}
_OTHER_NAMES = {
    "heritability": "h2",
    "enrichment": "h2",
    "ldsc": "h2",
    "correlation": "rg",
    "h2-cts": "celltypes",
    "ldspec": "pairs",
    "ildsc": "interactions",
    "l2": "score",
    "ldscore": "score",
    "download": "reference",
    "plot": "figures",
    "help": "--help",
    "version": "--version",
}


@contextmanager
def explained(context: click.Context) -> Iterator[None]:
    """Add the remedy to an error in parsing a command's options."""
    try:
        yield
    except click.MissingParameter as error:
        if error.param is None or error.param.name not in _MISSING:
            raise
        needs_own = error.param.name == "scores" and context.command.name in _NEED_OWN_SCORES
        advice = _OWN_SCORES if needs_own else _MISSING[error.param.name]
        context.fail(f"{error.format_message()} {advice}")
    except click.NoSuchOption as error:
        for flags, ours in _LDSC_FLAGS.items():
            if error.option_name in flags.split():
                context.fail(
                    f"{error.option_name} is another program's flag. In its place, ldscope takes "
                    f"{ours}. The installed ldsc.py and munge_sumstats.py take ldsc's own flags."
                )
        raise


def no_such_command(word: str, commands: Sequence[str], program: str) -> str:
    from difflib import get_close_matches

    known = {other: name for other, name in _OTHER_NAMES.items() if program == "ldscope"}
    known |= {name: name for name in commands}
    if close := get_close_matches(word.lower(), known, n=1):
        return f"There is no command {word!r}. Did you mean `{program} {known[close[0]]}`?"
    return f"There is no command {word!r}. Begin with one of: {', '.join(commands)}."
