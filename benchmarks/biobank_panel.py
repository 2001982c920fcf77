"""A coalescent panel of a biobank's size, written without ever unpacking a SNP's calls.

It is the model of `panels.Panel`, as one stretch, with the mutation rate raised to give the
paper's density of SNPs.
"""

from collections.abc import Iterator
from pathlib import Path

import msprime
import numpy as np
import tskit
from numpy.typing import NDArray

from benchmarks.panels import REDRAW_RATE, SEED
from ldscope.formats.outputs import whole
from ldscope.simulate.panel import Population

POPULATION = Population(mutation_rate=1.8e-8)  # 5 SNPs a kb with MAF >= 0.1%
MIN_MAF = 0.001
_KEPT_CLADE = 1_000  # haplotypes; the sets of larger clades are kept until their branches change
_FIRST_BITS = np.uint8(0x55)

Bits = NDArray[np.uint8]  # bit h is haplotype h, so a person has two bits, as in a .bed file


def simulate(path: Path, n_samples: int, length: int) -> None:
    """Write the .bed, .bim and .fam, with the derived allele in column 5. Four must divide n."""
    ancestry = msprime.sim_ancestry(
        **POPULATION.history(n_samples),
        recombination_rate=POPULATION.recombination_rate,
        sequence_length=length,
        random_seed=SEED,
    )
    trees = msprime.sim_mutations(
        ancestry, rate=POPULATION.mutation_rate, model="binary", random_seed=SEED
    )
    rng, positions = np.random.default_rng(SEED), []
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole(path) as draft, draft.open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for bp, carriers in _sites(trees):
            if _is_common(carriers) and _is_common(carriers := _redrawn(carriers, rng)):
                one, other = carriers & _FIRST_BITS, carriers >> 1 & _FIRST_BITS
                bed.write(~(one | other | (one & other) << 1))
                positions.append(bp)
        cm = POPULATION.centimorgans(np.array(positions))
        bim = (f"1\t1:{bp}\t{x:.6f}\t{bp}\tA\tG\n" for bp, x in zip(positions, cm, strict=True))
        path.with_suffix(".bim").write_text("".join(bim))
        fam = (f"{i}\t{i}\t0\t0\t0\t-9\n" for i in range(1, n_samples + 1))
        path.with_suffix(".fam").write_text("".join(fam))


def _sites(trees: tskit.TreeSequence) -> Iterator[tuple[int, Bits]]:
    """The position and the derived haplotypes of each site that might be common enough."""
    n, kept = trees.num_samples, dict[int, Bits]()

    def clade(tree: tskit.Tree, node: int) -> Bits:
        if node in kept:
            return kept[node]
        if tree.num_samples(node) >= _KEPT_CLADE:
            left, right = tree.children(node)
            return kept.setdefault(node, clade(tree, left) | clade(tree, right))
        nodes, bits = tree.preorder(node), np.zeros(n // 8, np.uint8)
        leaves = nodes[nodes < n]
        np.add.at(bits, leaves >> 3, (1 << (leaves & 7)).astype(np.uint8))
        return bits

    for tree, (_, lost, gained) in zip(trees.trees(), trees.edge_diffs(), strict=True):
        changed = set[int]()
        for edge in (*lost, *gained) if kept else ():
            node = edge.parent
            while node != tskit.NULL and node not in changed:
                changed.add(node)
                kept.pop(node, None)
                node = tree.parent(node)
        for site in tree.sites():
            nodes = [mutation.node for mutation in site.mutations]
            if sum(map(tree.num_samples, nodes)) >= MIN_MAF * n:  # each mutation flips its clade
                yield int(site.position) + 1, np.bitwise_xor.reduce([clade(tree, u) for u in nodes])


def _frequency(carriers: Bits) -> float:
    return int(np.bitwise_count(carriers).sum(dtype=np.uint32)) / (8 * len(carriers))


def _is_common(carriers: Bits) -> bool:
    return MIN_MAF <= _frequency(carriers) <= 1 - MIN_MAF


def _redrawn(carriers: Bits, rng: np.random.Generator) -> Bits:
    """Some calls drawn afresh from the SNP's frequency."""
    n = 4 * len(carriers)
    people = rng.choice(n, rng.binomial(n, REDRAW_RATE), replace=False, shuffle=False)
    alleles = rng.random((2, len(people))) < _frequency(carriers)
    byte, shift = people >> 2, (2 * (people & 3)).astype(np.uint8)
    old, new = carriers[byte] >> shift & 3, alleles[0] + np.uint8(2) * alleles[1]
    redrawn = carriers.copy()
    np.add.at(redrawn, byte, (new - old) << shift)  # modulo 256
    return redrawn
