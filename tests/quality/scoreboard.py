"""Each data set, segmented by chromdom and by ChromHMM and scored alike; see docs/quality.md."""
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from measure import print_row, print_titles, shell
from routes import (
    KEPT,
    Chromdom,
    ChromHMM,
    Input,
    bin_files,
    binarize_files,
    fresh,
    from_calls,
    from_counts,
    from_regions,
    kept,
    table,
)
from scores import Truth, evaluate, share, states_of
from simulate_study import write

SIMULATOR = Path(__file__).resolve().parent / "simulate_study.py"
EXAMPLES = Path("/usr/share/doc/chromhmm/examples")
DATA = Path("data")  # a link to CHROMDOM_TEST_DATA
METHODS = [Chromdom(), ChromHMM(), *map(Chromdom, os.environ.get("EMISSIONS", "").split())]
AGREEMENT = ("kappa", "mutual_information")
LOWER_IS_BETTER = ("segments_per_mb", "single_bin_share", "bins_wrong", "bins_changed",
                   "background_states", "empty_bins_with_a_state")
UNRANKED = ("unassigned_share",)


def behind(measure, ours, theirs):
    if measure in UNRANKED:
        return False
    return ours.low > theirs.value if measure in LOWER_IS_BETTER else ours.high < theirs.value


def show(score):
    if score is None or np.isnan(score.value):
        return "none"
    interval = f" ({score.low:.3g} to {score.high:.3g})" if score.low < score.high else ""
    return f"{score.value:.3g}{interval}"


def compare(title, data, states, score, applied_to=None):
    """Prints a row for each measure that `score` takes of each method's decoded stream."""
    results = []
    for method in METHODS:
        try:
            decoded, model = method.segment(data, states)
        except subprocess.CalledProcessError as error:
            if method in METHODS[:2] or error.returncode > 2:
                raise
            results.append({})  # the caller's model does not take this kind of data
            continue
        again = [method.apply(model, applied_to)] if applied_to else []
        results.append(score(decoded, *again))
    for measure in dict.fromkeys(measure for result in results for measure in result):
        ours, theirs, *_ = scores = [result.get(measure) for result in results]
        worse = theirs and (not ours or behind(measure, ours, theirs))
        print_row(title, states, measure, *map(show, scores), "**behind**" if worse else "")


def agreement(decoded, samples=None):
    scores = evaluate(decoded, samples=samples)
    return {measure: scores[measure] for measure in AGREEMENT}


def alone(options):
    """For samples that are no replicates, whose agreement says nothing."""
    return lambda decoded: {measure: score for measure, score in evaluate(decoded, options).items()
                            if measure not in AGREEMENT}


def saved(rows, suffix=".tsv"):
    path = Path(fresh(suffix))
    write(path, rows)
    return path


def columns(rows, names):
    places = [rows[0].index(name) for name in names]
    return [[row[place] for place in places] for row in rows[1:]]


def genes_with_rpkm(path, name, samples):
    """Options for a table of genes; `samples` gives each sample's column of RPKM."""
    rows = table(path)
    genes = saved(([*row[:4], 0, row[4]]
                   for row in columns(rows, ["chrom", "start", "end", name, "strand"])), ".bed")
    expression = saved([["gene", *samples], *columns(rows, [name, *samples.values()])])
    return f"--genes {genes} --expression {expression}"


def islands(assembly):
    return f"--bed cpg_island={EXAMPLES}/COORDS/{assembly}/CpGIsland.{assembly}.bed.gz"


def simulation(world):
    study = kept(world, [SIMULATOR], f"/usr/bin/python3 '{{1}}' --world {world} {{0}}")
    truth, sizes = Truth(study), study / "genome.sizes"
    titles, *rows = table(study / "sheet.tsv")
    rows = [[*row[:4], study / row[4], study / row[5]] for row in rows]
    options = f"--genes {study}/genes.bed --expression {study}/expression.tsv"

    def score(decoded):
        return (truth.score(decoded, weak="A3", good="A1") | alone(options)(decoded)
                | agreement(decoded, ("A1", "A2", "A3")))

    for title, last in ((f"simulated, {world}", 6), (f"simulated, {world}, no controls", 5)):
        sheet = saved(row[:last] for row in [titles, *rows])
        data = Input(
            bin_files(sheet, f"--sizes {sizes} --blacklist {study}/blacklist.bed"),
            binarize_files([[row[0], *row[3:last]] for row in rows], sizes, "BinarizeBed -gzip"),
        )
        compare(title, data, 10, score)


def rat():
    folder = DATA / "rat_liver_4marks"
    titles, *rows = table(folder / "two_animals.tsv.gz")
    genes = saved((row[:6] for row in table(folder / "genes.rn4.tsv.gz")
                   if row[7] == "protein_coding"), ".bed")
    others = "H3K4me3_bio4_tech1,H3K27me3_bio4_tech1,H3K4me1_bio1_tech1,H4K20me1_bio1_tech1"
    signal = fresh(".crs")
    shell(f"chromdom import -q {folder}/counts.1kb.tsv.gz | "
          f"chromdom select -q -c {others} -o {signal}")
    data = from_counts(titles, rows)
    for states in (8, 15):
        compare("rat livers", data, states,
                partial(evaluate, options=f"--genes {genes} --signal {signal}"))


def split_reads(libraries, first_share, regions, dilute=False):
    """A sheet of two samples, `first` and `second`, between which each BAM's reads are dealt.

    To dilute is to move half of the second's reads to uniform places in the regions. Both programs
    count a pair by its first mate, so mates need not stay together.
    """
    rng, parts = np.random.default_rng(1), {}
    starts, ends = np.array([region[1:] for region in regions], int).T
    for bam in dict.fromkeys(bam for row in libraries for bam in row[1:]):
        header = [[line] for line in shell(f"samtools view --no-PG -H {bam}").splitlines()
                  if line.startswith("@SQ")]
        reads = [line.split("\t") for line in shell(f"samtools view {bam}").splitlines()]
        first = rng.random(len(reads)) < first_share
        if dilute:
            moved = np.flatnonzero(~first & (rng.random(len(reads)) < 0.5))
            where = rng.choice(len(regions), len(moved), p=(ends - starts) / (ends - starts).sum())
            for index, place in zip(moved, rng.integers(starts[where], ends[where])):
                reads[index][3] = place + 1
        for sample, chosen in (("first", first), ("second", ~first)):
            sam = saved([*header, *(reads[index] for index in np.flatnonzero(chosen))], ".sam")
            parts[sample, bam] = sam.with_name(f"{sample}_{bam.name}")
            shell(f"samtools view --no-PG -b {sam} -o {parts[sample, bam]}")
    return [[sample, mark, *(parts[sample, bam] for bam in bams)]
            for sample in ("first", "second") for mark, *bams in libraries]


def changed(first, second):
    return {"bins_changed": share(first != second)}


def changed_between_parts(decoded):
    return changed(states_of(decoded, "first"), states_of(decoded, "second"))


def chr21():
    folder = DATA / "reads_epicseg_chr21"
    regions = table(folder / "contigs.bed")
    libraries = [[mark, folder / f"{mark}.bam"] for mark in ("H3K4me3", "H3K36me3", "H3K9me3")]

    def split(first_share, dilute=False):
        sheet = split_reads(libraries, first_share, regions, dilute)
        return from_regions(sheet, regions, "BinarizeBam")

    whole = from_regions([["whole", *row] for row in libraries], regions, "BinarizeBam")
    halves, diluted, uneven = split(0.5), split(0.5, dilute=True), split(0.25)
    titles, *rows = (line.split("\t")[-6:]
                     for line in shell(f"chromdom view {whole.stream}").splitlines())
    lone, tripled = (
        from_counts(["sample", *titles],
                    [["lone", *row[:3], *(times * int(cell) for cell in row[3:])] for row in rows])
        for times in (1, 3)
    )
    for states in (4, 6):
        compare("chr21", whole, states, alone(f"--genes {folder}/genes.bed {islands('hg19')}"))
        compare("chr21, halves", halves, states,
                lambda decoded: agreement(decoded) | changed_between_parts(decoded))
        compare("chr21, one half at half the efficiency", diluted, states, changed_between_parts)
        compare("chr21, a quarter and three quarters", uneven, states, changed_between_parts)
        compare("chr21, stored model on tripled counts", lone, states,
                lambda *decoded: changed(*map(states_of, decoded)), applied_to=tripled)


def k562():
    folder, regions = DATA / "reads_normr_k562", [("chr1", 22_500_000, 25_000_000)]
    libraries = [[mark, folder / f"K562_{mark}.bam", folder / "K562_Input.bam"]
                 for mark in ("H3K4me3", "H3K36me3")]
    whole, halves = (
        from_regions(sheet, regions, "BinarizeBam -paired")
        for sheet in ([["K562", *row] for row in libraries], split_reads(libraries, 0.5, regions))
    )
    compare("K562", whole, 4, alone(f"--genes {folder}/genes.bed {islands('hg19')}"))
    compare("K562, halves", halves, 4, agreement)


def cuttag():
    folder = DATA / "cuttag_3x2x3"
    sheet = [[sample, mark, folder / file] for sample, mark, file in table(folder / "sheet.tsv")]
    data = from_regions(sheet, table(folder / "region.bed"), "BinarizeBed -center")
    compare("CUT&Tag", data, 5,
            partial(evaluate, options=f"--genes {folder}/genes.mm10.bed {islands('mm10')}"))


def roadmap_genes(samples):
    return genes_with_rpkm(DATA / "roadmap_expression/genes.hg19.rpkm56.tsv.gz", "id", samples)


def pilot():
    source = table(DATA / "roadmap_counts_pilot/counts.200bp.tsv.gz")
    titles = [title for title in source[0] if title != "DNase"]
    rows, held_out, signal = columns(source, titles), [*titles[:4], "DNase"], fresh(".crs")
    shell(f"chromdom import -q {saved([held_out, *columns(source, held_out)])} -o {signal}")
    samples = {name: name for name in ("E116", "E123")}
    compare("Roadmap counts", from_counts(titles, rows, "Input"), 8,
            alone(f"{roadmap_genes(samples)} {islands('hg19')} --signal {signal}"))

    counts = np.array([row[4:] for row in rows], int)
    first = np.random.default_rng(1).binomial(counts, 0.5)
    halves = [[f"{row[0]}_{name}", *row[1:4], *values]
              for name, half in (("first", first), ("second", counts - first))
              for row, values in zip(rows, half)]
    compare("Roadmap counts, halves", from_counts(titles, halves, "Input"), 8,
            lambda decoded: {f"{measure} ({name})": score for name in samples for measure, score
                             in agreement(decoded, (f"{name}_first", f"{name}_second")).items()})


def peaks():
    folder, chromosomes = DATA / "mesc_npc_peaks", ("chr17", "chr18", "chr19")
    sheet = [[*file.name.partition(".")[0].split("_"), file]
             for file in sorted(folder.glob("*_H3*.bed.gz"))]
    sizes = saved(row for row in table(DATA / "mouse_annotation/mm10.chrom.sizes")
                  if row[0] in chromosomes)
    data = Input(bin_files(sheet, f"--sizes {sizes} --format peaks"),
                 binarize_files(sheet, sizes, "BinarizeBed -peaks -gzip"))
    _, *rows = table(folder / "rnaseq_counts.tsv.gz")
    counts = np.array([row[1:] for row in rows], float).reshape(-1, 2, 3).sum(2)
    per_million = dict(zip((row[0] for row in rows), 1e6 * counts / counts.sum(0)))
    genes = [[*row[:3], row[6], *row[4:6]] for row in table(folder / "genes.mm10.bed.gz")
             if row[0] in chromosomes and row[6] in per_million]
    expression = saved([("gene", "mESC", "NPC48h"),
                        *((row[3], *per_million[row[3]]) for row in genes)])
    compare("mouse peaks", data, 10,
            alone(f"--genes {saved(genes, '.bed')} --expression {expression} {islands('mm10')}"))


def chr11():
    genes = genes_with_rpkm(DATA / "human_chr11/genes.hg18.chr11.tsv.gz", "ensembl",
                            {name: f"{name}_RPKM" for name in ("GM12878", "K562")})
    compare("ENCODE chr11", from_calls(EXAMPLES / "SAMPLEDATA_HG18"), 10,
            alone(f"{genes} {islands('hg18')}"))


def genome():
    genes = roadmap_genes({"GM12878": "E116", "H1hesc": "E003", "K562": "E123"})
    compare("ENCODE genomes", from_calls(DATA / "encode_3cells_genome/binary"), 15,
            alone(f"{genes} {islands('hg19')}"))


SIMULATED = {"simulated": partial(simulation, "default"), "harsh": partial(simulation, "harsh")}
REAL = {job.__name__: job for job in (rat, chr21, k562, cuttag, pilot, peaks, chr11, genome)}
JOBS = SIMULATED | REAL


def main():
    names = sys.argv[1:] or [name for name in JOBS if name != "genome"]
    if unknown := set(names) - set(JOBS):
        sys.exit(f"no job is called {', '.join(sorted(unknown))}; there are {', '.join(JOBS)}")
    data = os.environ.get("CHROMDOM_TEST_DATA")
    work = Path(os.environ["QUALITY_FOLDER"]).resolve()
    (work / KEPT.name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        if data:
            (scratch / DATA).symlink_to(Path(data).resolve())
        os.chdir(scratch)
        print_titles("data", "states", "measure", *(method.name for method in METHODS), "")
        for name in names:
            if name in REAL and not DATA.is_dir():
                print_row(name, "", "skipped: CHROMDOM_TEST_DATA names no folder of real data")
            else:
                JOBS[name]()


if __name__ == "__main__":
    main()
