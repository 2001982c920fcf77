"""Every threshold that changes or hides a number, or refuses an input, with its reason.

Sizes of buffers and samples, which change only speed, stand beside their code.
"""

# Tests and intervals

LEVEL = 0.05  # of every test, before any correction for their number
Z95 = 1.959964  # the standard errors on each side in a 95% interval

# SNPs left out of a regression

CHISQ_MAX, CHISQ_MAX_PER_SAMPLE = 80, 0.001  # max(80, N / 1000), as in ldsc and LDSPEC
TWO_STEP_CUTOFF = 30  # ldsc's: the intercept comes from chi-squares below this
TWO_STEP_MOST_BIAS = 0.02  # of the inflation: if the cutoff moves the intercept by more, it rises
LARGE_LOCUS_RATIO = 20  # times its expectation, which a normal z² reaches once in 100,000
LARGE_LOCUS_BP = 100_000  # around each such z², so that most of the locus's shoulders go too
MOST_IN_LARGE_LOCI = 0.5  # of a trait's SNPs, so that enough are left for the intercept
ALPHA_OUTLIER_RATIO = 30  # times its expectation, so that a strong polygenic signal is not cut
MHC_START, MHC_STOP = 25_000_000, 34_000_000  # holds the extended MHC in GRCh37 and GRCh38

# Jackknife blocks

BLOCKS = 200  # ldsc's number
STRETCH_MEGABASES = 2  # shorter ones are linked by LD: at half this, 9% of null tests pass 5%
FEWEST_STRETCHES = 10  # with fewer blocks, a term's own residuals say little of its variance
FEWEST_MEGABASES = 8  # for a P value: at 6, dense SNPs gave 12% false positives
MANY_MEGABASES = 100  # from here on, the normal stands in for Student's t
SHORT_GENOME_BLOCKS = 20  # for rough errors, where there are too few megabases for a P value
FEWEST_SHARED_BLOCKS = 30  # a trait that fills fewer has its SNPs cut into blocks of its own
LEAST_FILLED = 0.9  # of the shared blocks, which serves where those are hardly more than that
MOST_SEM_BLOCKS, MOST_SEM_TRAITS = 1_000, 60  # GenomicSEM's V needs a block for each entry of S

# The test of a term against shifted copies of itself

LEAST_OF_ONE_SIGN = 0.15  # of a term's length: a signed score keeps its sign along a block of LD
WINDOW_OVER_TERM = 1.5  # a window's ends cut through LD, where a term's score follows it
COPIES, FEWEST_COPIES_BEYOND = 2_000, 10  # a rank among fewer is uncertain by over a third

# Warnings

FEW_SNPS = 200_000  # ldsc warns below this
NULL_MEDIAN = 0.4549  # of chi-square, to ldsc's digits, by which lambda GC divides
FEW_BLOCKS = 10  # an error from fewer is uncertain by a quarter
SHORT_GENOME_MEGABASES = 20  # below this, ldsc's 200 blocks give errors up to 3 times too small
WEAK_Z = 4  # of h2; Bulik-Sullivan et al. 2015 ask for this much before a genetic correlation
WEAK_MEAN_CHI2 = 1.02  # ldsc warns below this
SLIGHT_INTERCEPT = 1.1  # up to this, an intercept adds too little to any SNP's test to matter
GROSS_INTERCEPT = 2  # beyond this, what is not polygenic outweighs the sampling noise itself
USUAL_RATIO = 0.2  # of the inflation: a mismatched panel or model can account for about this much
WORST_CONDITION = 1e5  # of the regressors; ldsc stops above this
WIDEST_XI = 2  # an interval that is wider than a correlation's range does not give its size
LARGEST_RG = 1.2  # ldsc's log withholds an rg beyond this
MOST_MISMATCHED = 0.05  # of two traits' SNPs; more than differences in indels and triallelic sites
FAR_MAF, MOST_FAR = 0.15, 0.05  # one ancestry's MAFs differ this much at far fewer SNPs
FEWEST_FREQUENCIES = 100  # with fewer, that share is too noisy

# Estimates that are withheld

MOST_UNCOVERED = 0.001  # of the SNPs, by bins that stand for `base`: a few may fall between them
CLEAR_Z = 1.645  # a one-sided test, at 5%, that a denominator in `meta` is above 0
FEWEST_PEOPLE = 3_000  # in an external panel: they carry 30 copies of a low-frequency allele
FEWEST_HALVED_PEOPLE = 100  # a smaller panel's halves are too noisy to tell its own noise
MOST_HALVED_PEOPLE = 5_000  # beyond this, a panel's noise costs h2 about 1% or less
NOISE_MARGIN = 32  # SDs of chance LD: less leaves bias in h2, and more costs precision
MOST_CORRECTED_NOISE = 0.8  # of the spread of any combination of scores
MOST_NOISE = 0.025  # of the scores' variance, at which h2 and SCV are up to about a tenth too low
LEAST_OUTSIDE = 0.1  # of a term's size: with fewer SNPs outside it, LDSPEC gives no enrichment
FEWEST_FEATURES = 3  # for a pooled slope, as any line fits two points
MAX_RG2 = 0.1  # by default, traits with a larger rg² are not pooled as independent

# Where the products estimator is valid; the reasons are from the simulations in docs/validation.md

SAME_N = 0.005  # of the median N: z-scores from other individuals have another correlation
LEAST_USABLE_SNPS = 0.7  # with fewer, too few pairs have both of their SNPs
LEAST_COVERAGE = 0.6  # of the stored pairs, whose expectation is shared out approximately
LEAST_REACH = 0.25  # of all of a term's pairs: with fewer, products gain nothing over z²
LEAST_PANEL = 0.9  # of N: LD from fewer individuals has errors that bias products
FEWEST_PRODUCT_BLOCKS = 3  # that hold a term's products, so that no deletion leaves them in one
FEWEST_CHECKED_PAIRS, SIGN_CHECK_Z = 100, 4  # so that chance alone does not fail a sound trait
MOST_SHORTFALL = 0.001  # of z²: a larger lack of agreement in LD biases pair terms
MOST_APART = 0.002  # of the pairs in perfect LD, whose z-scores differ only by missing calls
GAP_RATIO = 1.5  # of the usual z²: SNPs that are absent for their LD stay under it
MOST_BESIDE_GAPS = 0.005  # of all z², beyond that ratio

# The adjusted test of interactions

MISFIT = 0.003  # of the additive signal, from effects that follow LD: it joins theta's error
PANEL_MISFIT = 2  # more of it, over the number of individuals in the reference panel

# GWAS files that were filtered, rounded or merged

FEWEST_ROWS = 100  # fewer say nothing of a distribution
MANY_ROWS = 10_000  # more than a few blocks of LD hold
MOST_LOST = 0.01  # of the signal, to rounding: far below the standard error of h2
LEAST_GAP = 0.02  # of |Z| around 0: a filter at P < 0.98 or laxer does no harm
CENTRAL_Z, MOST_PEAKED = 0.35, 1.2  # P(|z| < c) / P(c < |z| < 2c) is 1.13 for a variance of 1
MOST_CONFLICTS, FEWEST_CONFLICTS = 0.03, 20  # of the variants; real files have under 0.01
MOST_MULTIALLELIC = 0.2  # of the IDs: above the share of such sites in sequencing studies
USUAL_CUTOFF = 79  # filters at chi-square 80 and above are standard practice, and are accepted
EDGE_Z, MANY_LOCI = 0.25, 30  # one large locus can make an edge this wide in |Z|, but not so many

# Z and N from a GWAS's columns

EXACT_Z = 1e-3  # a smaller rounding error changes no estimate, so no finer route is tried
COARSEST_Z = 0.07  # of Z's root mean square: such an error adds 0.5% to chi-square
FEWEST_COMPARED = 20  # rows or SNPs: fewer cannot show a wrong column, strand or genome build
MOST_DISAGREEING = 0.25  # of the rows: two tests differ at rare SNPs, and a wrong column at most
SAME_TOTAL = 0.01  # of N: counts of cases and controls that come this close add up to it

# Effect alleles, strands and genome builds of a GWAS

MOST_LOPSIDED = 0.7  # the raising allele is about as often one of the two as the other
MIRRORED_FREQUENCY = 0.1  # from 1 - p: one ancestry's samples differ by less
CLEAR_MAF, NEAR_FREQUENCY = 0.4, 0.2  # beyond these, sampling or ancestry can fake a strand flip
MOST_CONTRARY = 0.1  # of the SNPs of known strand, at which frequency may tell the wrong one
MOST_FLIPPED = 0.01  # of the SNPs: with no more on the other strand, the file is on the panel's
LEAST_BUILD_OVERLAP = 0.1  # of the sparser set of SNPs: on another build, few positions coincide
MOST_REPEATS = 50  # rows with one ID: more make it a placeholder, and the join square

# Population structure and admixture in a reference panel

MOST_STRUCTURE = 0.004  # fits are right for two demes with Fst 0.001, and wrong at 0.01
FEWEST_STRUCTURE_SNPS = FEWEST_STRUCTURE_PEOPLE = 200  # with fewer, structure is not measured
LONG_RANGE_BP = (2_000_000, 10_000_000)  # beyond ordinary LD, and within tracts of ancestry
LONG_RANGE_Z = 4  # so that chance alone does not widen the window
MOST_LONG_RANGE_R2 = 0.0002  # Europeans have half of this. At 0.0012, 1 cM made h2 15% too high
ADMIXED_WINDOW = 20  # cM, or Mb without a map: the default window beyond that r2, as in cov-LDSC

# Covariates of LD

COLLINEAR_COVARIATE = 1e-5  # of a column's SD: what is left of a sum of columns with six digits
CONSTANT_COVARIATE = 1e-12  # of a column's size: a smaller spread is rounding
LEAST_RESIDUAL_VARIANCE = 1e-8  # of a SNP's variance: with less, the covariates determine it

# Genetic maps that seem to be cut short, or not to be in cM

MOST_BEYOND_MAP = 0.1  # of a chromosome's SNPs, as a map may end a little before they do
LEAST_BEYOND_MAP_BP = 200_000  # a shorter stretch beyond it passes, and no gap counts for more
MOST_BEYOND_MAP_BP = 5_000_000  # a longer stretch is refused, however few SNPs it has
MOST_MORGANS = 10  # a whole chromosome has under 10 Morgans, and about 50 cM or more
LEAST_CM_PER_MB, MOST_CM_PER_MB = 0.05, 10_000  # even wheat has 0.2; base pairs give a million
SHORTEST_JUDGED_MAP_BP = 500_000  # a shorter map may lie in one hotspot or cold spot

# Files that seem to be for another reference panel or genome build

FEW_SHARED_SNPS = 0.1  # of a list, and of the panel: fewer in common are taken for chance
TRACE_SHARED_SNPS = 0.001  # of both: less than any chromosome's share of a genome-wide list
ENOUGH_SHARED_SNPS = 1000  # unless they match by chance, they show a sparse list to be sound
MOST_ABSENT = 0.1  # of the panel's SNPs, which an annotation file for it may lack
MOST_UNMATCHED = 0.5  # of a gene set: more are taken for another kind of gene ID
MOST_LISTED_GENES = 5000  # a longer table with numbers is taken for values, and not for a set
MOST_FOREIGN_ANCESTRAL = 0.2  # that fit neither allele: on another build, half do
FEWEST_JUDGED_ANCESTRAL = 50  # ancestral alleles: with fewer, that share is too noisy
SAME_PANEL_RATIO = 0.8  # all-SNP scores of the same SNPs have means at least this close
SAME_SIZE = 0.01  # of M, by which an annotation's sum may differ, as a .frq is rounded
M_ROUNDING = 2e-3  # of a published M: a .frq has 4 digits, so a few SNPs cross 5%
