/* Which loci are shown: those asked for, and the best domains of each state. */
#include <math.h>

#include "base/error.h"
#include "formats/genome/chromosomes.h"
#include "report/figures.h"

#define FLANK_GENES 15
#define FLANK_BINS 50
#define MOST_DOMAINS 16
#define MOST_SAMPLES_ASKED 4 /* that get a pane of their own for what was asked */

typedef struct {
    cd_html_page *page;
    const cd_report_stream *stream;
    const cd_loci_request *request;
} loci_figure;

static double place_of_record(const cd_report_stream *stream, size_t record) {
    size_t index = stream->blocks->len - 1;
    while (cd_report_block_at(stream, index)->first > record) index--;
    return cd_report_fetch(stream, index)->from[record - cd_report_block_at(stream, index)->first];
}

/* The records from `first` to `last`, and as many neighbours as their sequence has. */
static void frame_genes(const cd_report_stream *stream, size_t first, size_t last,
                        cd_locus *locus) {
    const cd_sequence *sequence = stream->source->sequences;
    while (sequence->first + sequence->count <= last) sequence++;
    size_t flank = MAX((last - first) / 6, first == last ? FLANK_GENES : FLANK_GENES / 2);
    locus->from = place_of_record(stream, first - MIN(flank, first - sequence->first));
    locus->focus_from = place_of_record(stream, first);
    locus->focus_to = place_of_record(stream, last) + 1;
    locus->to =
        place_of_record(stream, MIN(last + flank, sequence->first + sequence->count - 1)) + 1;
}

static void frame_bases(const cd_report_stream *stream, double start, double end, cd_locus *locus) {
    double flank = fmax(round((end - start) / 2), FLANK_BINS * (double)stream->header->bin_width);
    double length = (double)g_array_index(stream->header->lengths, int64_t, locus->chromosome);
    locus->focus_from = start;
    locus->focus_to = end;
    locus->from = fmax(start - flank, 0);
    locus->to = fmax(fmin(end + flank, length > 0 ? length : INFINITY), locus->from + 1);
}

static void add_pane(const loci_figure *figure, const cd_locus *locus, const char *name) {
    cd_html_pane(figure->page, name,
                 cd_locus_draw(locus, figure->stream, &figure->request->tracks,
                               figure->request->annotation));
}

static void add_asked(const loci_figure *figure, cd_locus locus, const char *name) {
    const cd_names *samples = figure->stream->header->samples;
    size_t count = cd_names_count(samples), own = locus.sample;
    for (size_t i = 0; i < MIN(count, MOST_SAMPLES_ASKED); i++) {
        locus.sample = (own + i) % count;
        const char *sample = cd_names_at(samples, locus.sample);
        add_pane(figure, &locus, count > 1 ? CD_TEXT_OF("%s in %s", name, sample) : name);
    }
}

static size_t find_chromosome(const cd_report_stream *stream, const char *name) {
    g_autoptr(cd_names) names = cd_names_new();
    cd_names_add(names, name);
    g_autofree size_t *found =
        cd_chromosomes_match(names, "--region", stream->header->chromosomes, "the stream");
    return found ? found[0] : CD_NONE;
}

static bool read_position(const char *text, double *position) {
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, ",", "", 0);
    guint64 value = 0;
    bool ok =
        g_ascii_string_to_unsigned(g_strstrip(digits->str), 10, 0, CD_MAX_COORDINATE, &value, NULL);
    *position = (double)value;
    return ok;
}

/* Names of chromosomes may hold colons themselves. */
static bool read_region(const cd_report_stream *stream, const char *text, cd_locus *locus) {
    const char *colon = strrchr(text, ':');
    if (cd_names_find(stream->header->chromosomes, text) != CD_NONE) colon = NULL;
    locus->to = INFINITY;
    if (colon) {
        g_auto(GStrv) ends = g_strsplit(colon + 1, "-", 3);
        if (g_strv_length(ends) != 2 || !read_position(ends[0], &locus->from) ||
            !read_position(ends[1], &locus->to) || locus->to < fmax(locus->from, 1))
            return cd_fail_usage("--region: expected CHROM or CHROM:START-END, not '%s'", text);
        locus->from = fmax(locus->from - 1, 0);
    }
    g_autofree char *name = colon ? g_strndup(text, (size_t)(colon - text)) : g_strdup(text);
    locus->chromosome = find_chromosome(stream, name);
    return locus->chromosome != CD_NONE ||
           cd_fail("--region: the stream has no chromosome %s", name);
}

static bool add_region(const loci_figure *figure, const char *text) {
    const cd_report_stream *stream = figure->stream;
    cd_locus locus = {.sample = CD_NONE};
    if (!read_region(stream, text, &locus)) return false;
    double high = 0;
    for (size_t i = 0; i < stream->blocks->len; i++) {
        const cd_report_block *block = cd_report_block_at(stream, i);
        if (block->chromosome != locus.chromosome ||
            !cd_locus_overlaps(&locus, block->low, block->high))
            continue;
        if (locus.sample == CD_NONE) locus.sample = block->sample;
        high = fmax(high, block->high);
    }
    if (locus.sample == CD_NONE) return cd_fail("--region: the stream has no records in %s", text);
    if (isinf(locus.to)) locus.to = high;
    add_asked(figure, locus, text);
    return true;
}

static bool may_name_genes(const cd_column *column) {
    return column->type == CD_TEXT && column->role != CD_ROLE_LABEL &&
           column->role != CD_ROLE_STRAND;
}

static size_t find_in_block(const cd_report_stream *stream, cd_block *block, const char *name) {
    const cd_header *header = stream->header;
    for (size_t column = 0; column < header->column_count; column++) {
        if (!may_name_genes(&header->columns[column])) continue;
        const char *const *texts = cd_block_texts(block, column);
        for (size_t i = 0; i < block->count; i++)
            if (g_ascii_strcasecmp(texts[i], name) == 0) return i;
    }
    for (size_t i = 0; i < block->count; i++)
        if (strcmp(cd_report_record_name(stream, block, i).text, name) == 0) return i;
    return CD_NONE;
}

static bool add_annotated_gene(const loci_figure *figure, const char *name) {
    const cd_genes *genes = figure->request->annotation;
    if (!genes)
        return cd_fail_usage("--gene: the stream names no genes; give an annotation with --genes");
    for (const cd_gene *gene = genes->list; gene < genes->list + genes->count; gene++) {
        if (g_ascii_strcasecmp(gene->name, name) != 0) continue;
        cd_locus locus = {.chromosome = gene->chromosome};
        frame_bases(figure->stream, (double)gene->body.start, (double)gene->body.end, &locus);
        add_asked(figure, locus, gene->name);
        return true;
    }
    return cd_fail("--gene: the annotation has no gene %s on the stream's chromosomes", name);
}

static bool add_gene(const loci_figure *figure, const char *name) {
    const cd_report_stream *stream = figure->stream;
    if (stream->covers_bases) return add_annotated_gene(figure, name);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; cd_source_block(stream->source, i, block); i++) {
        size_t record = find_in_block(stream, block, name);
        if (record == CD_NONE) continue;
        cd_locus locus = {.sample = block->sample, .chromosome = block->chromosome};
        record += cd_report_block_at(stream, i)->first;
        frame_genes(stream, record, record, &locus);
        add_asked(figure, locus, name);
        return true;
    }
    return cd_fail("--gene: the stream has no gene %s", name);
}

static bool add_genes(const loci_figure *figure, const char *list) {
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++)
        if (*g_strstrip(*name) && !add_gene(figure, *name)) return false;
    return true;
}

/* By its middle gene, since the genes at its ends are the least typical. */
static cd_phrase name_of_domain(const cd_report_stream *stream, const cd_listed_domain *domain) {
    const cd_run *run = &domain->run;
    cd_phrase state = stream->states[run->state - 1].name;
    if (!domain->genes) {
        if (stream->state_count > 5) return state;
        return cd_phrase_of(
            "%s: %s %s", state.text, cd_names_at(stream->header->chromosomes, run->chromosome),
            stream->has_coordinates ? cd_phrase_bases(run->start).text : CD_NUMBER(run->start + 1));
    }
    g_auto(GStrv) names = g_strsplit(domain->genes, " ", -1);
    return cd_phrase_of("%s: %s", state.text,
                        cd_phrase_cut(names[g_strv_length(names) / 2], 20).text);
}

static void add_domain(const loci_figure *figure, const cd_listed_domain *domain) {
    const cd_run *run = &domain->run;
    cd_locus locus = {.sample = run->sample, .chromosome = run->chromosome};
    if (figure->stream->covers_bases)
        frame_bases(figure->stream, run->start, run->end, &locus);
    else
        frame_genes(figure->stream, run->first, run->first + run->count - 1, &locus);
    add_pane(figure, &locus, name_of_domain(figure->stream, domain).text);
}

static void add_best_domains(const loci_figure *figure) {
    const cd_report_stream *stream = figure->stream;
    size_t each = stream->state_count <= 3 ? 3 : stream->state_count <= 5 ? 2 : 1, added = 0;
    for (size_t state = 0; state < stream->state_count && added < MOST_DOMAINS; state++) {
        const GArray *domains = stream->states[state].domains;
        for (size_t i = 0; i < MIN(each, domains->len); i++, added++)
            add_domain(figure, &g_array_index(domains, cd_listed_domain, i));
    }
}

static void close_figure(cd_html_page *page, const cd_report_stream *stream,
                         const cd_locus_tracks *tracks) {
    g_autoptr(GString) caption =
        g_string_new(stream->covers_bases
                         ? "Each track shows a column's mean, up to the number at its right."
                         : "Records stand side by side in order of position. Each row is shaded "
                           "between its own 2nd and 98th percentile.");
    g_string_append_printf(
        caption,
        " The black bar marks the gene asked for, or one of the %s runs of a state."
        " Add loci with --gene and --region.",
        stream->tested ? "highest-scoring" : "largest");
    if (tracks->left_out)
        g_string_append_printf(caption, " %zu more columns are left out; choose with -c.",
                               tracks->left_out);
    cd_html_figure(page, NULL, "Locus view", caption->str);
}

static bool has_loci(const cd_report_stream *stream, const cd_loci_request *request) {
    return stream->state_column != CD_NONE || request->genes || request->regions;
}

void cd_figures_loci_keep(cd_report_stream *stream, const cd_loci_request *request) {
    if (!has_loci(stream, request)) return;
    cd_source_keep(stream->source, request->tracks.columns, request->tracks.column_count);
    if (!request->genes || stream->covers_bases) return;
    for (size_t i = 0; i < stream->header->column_count; i++)
        if (may_name_genes(&stream->header->columns[i])) cd_source_keep(stream->source, &i, 1);
}

bool cd_figures_loci(cd_html_page *page, const cd_report_stream *stream, cd_loci_request *request) {
    if (!has_loci(stream, request)) return true;
    cd_locus_tracks_find_ranges(&request->tracks, stream);
    cd_html_enter_section(page, CD_SECTION_LOCI);
    loci_figure figure = {page, stream, request};
    for (size_t i = 0; request->genes && i < request->genes->len; i++)
        if (!add_genes(&figure, request->genes->pdata[i])) return false;
    for (size_t i = 0; request->regions && i < request->regions->len; i++)
        if (!add_region(&figure, request->regions->pdata[i])) return false;
    add_best_domains(&figure);
    close_figure(page, stream, &request->tracks);
    return true;
}
