#include "jobs/windows/gene_records.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"

cd_header *cd_gene_records_header(const cd_header *input) {
    cd_header *header = cd_header_without_columns(input);
    header->kind = CD_KIND_ROWS;
    header->bin_width = 0;
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    cd_header_put(header, "name", CD_TEXT, CD_ROLE_ID);
    cd_header_put(header, "strand", CD_TEXT, CD_ROLE_STRAND);
    cd_header_put(header, "tss", CD_INTEGER, CD_ROLE_TSS);
    return header;
}

size_t cd_gene_records_add_other_id(cd_header *header, const cd_genes *genes) {
    const char *title = cd_genes_other_title(genes);
    if (!title || cd_header_find(header, title) != CD_NONE ||
        header->column_count == CD_MAX_COLUMNS)
        return CD_NONE;
    return cd_header_put(header, title, CD_TEXT, CD_ROLE_OTHER);
}

void cd_gene_records_put(cd_block *block, const cd_gene *genes, const size_t *rows,
                         size_t other_id) {
    const char *names[CD_BLOCK_RECORDS], *strands[CD_BLOCK_RECORDS], *others[CD_BLOCK_RECORDS];
    double *starts = cd_block_put_numbers(block, CD_GENE_START);
    double *ends = cd_block_put_numbers(block, CD_GENE_END);
    double *sites = cd_block_put_numbers(block, CD_GENE_TSS);
    for (size_t i = 0; i < block->count; i++) {
        const cd_gene *gene = &genes[rows ? rows[i] : i];
        starts[i] = (double)gene->body.start;
        ends[i] = (double)gene->body.end;
        sites[i] = (double)cd_gene_tss(gene);
        names[i] = gene->name;
        strands[i] = gene->strand == '+' ? "+" : "-";
        others[i] = gene->other_id ?: "";
    }
    cd_block_put_texts(block, CD_GENE_NAME, names);
    cd_block_put_texts(block, CD_GENE_STRAND, strands);
    if (other_id != CD_NONE) cd_block_put_texts(block, other_id, others);
}

/* Isoforms under names of their own look like a run of alike genes, and so like a domain. */
static void note_isoforms(const cd_genes *genes, const cd_gene_outcome *outcomes) {
    enum { ONE_IN = 20 };
    const cd_gene *list = genes->list;
    size_t shared = 0;
    for (size_t i = 1; i < genes->count; i++)
        shared += (!outcomes || outcomes[i] == CD_GENES_KEPT) &&
                  list[i].chromosome == list[i - 1].chromosome &&
                  cd_gene_tss(&list[i]) == cd_gene_tss(&list[i - 1]);
    if (shared * ONE_IN > genes->counts[CD_GENES_KEPT])
        cd_say("%zu names repeat another's TSS, as transcripts do; --merge joins them into genes",
               shared);
}

bool cd_gene_records_report(cd_genes *genes, const cd_gene_outcome *outcomes,
                            const cd_gene_choice *choice, cd_header *header) {
    uint64_t *counts = genes->counts;
    counts[CD_GENES_KEPT] = 0;
    for (size_t i = 0; i < genes->count; i++) counts[outcomes ? outcomes[i] : CD_GENES_KEPT]++;
    if (counts[CD_GENES_KEPT] == 0)
        return cd_fail("no gene of %s is left: %" PRIu64 " lie outside the bins, and %" PRIu64
                       " are masked",
                       genes->source, counts[CD_GENES_OUTSIDE_BINS], counts[CD_GENES_MASKED]);
    cd_genes_report(genes, header);
    if (!choice->id && !choice->merge) note_isoforms(genes, outcomes);
    return true;
}
