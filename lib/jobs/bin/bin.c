#include "jobs/bin/bin.h"

#include "base/error.h"
#include "base/message.h"
#include "base/output.h"
#include "jobs/bin/bin_stages.h"

#define HELD_MEMORY ((size_t)64 << 20)

/* Also those of samples that --sample leaves out. */
static bool protect_inputs(const GArray *sheet) {
    for (guint i = 0; i < sheet->len; i++)
        if (!cd_output_protect(g_array_index(sheet, cd_sheet_entry, i).path, CD_INPUT_FILE))
            return false;
    return true;
}

/* Looks at the top of every file, so that a wrong path or assembly fails before any long work. */
static bool read_headers(const cd_bin_plan *plan, cd_bin_genome *genome) {
    for (guint i = 0; i < plan->inputs->len; i++) {
        cd_bin_input *input = plan->inputs->pdata[i];
        if (!cd_bin_input_open(input) || !cd_bin_genome_declare(genome, input)) return false;
        cd_bin_input_close(input);
    }
    return true;
}

/* Counts, shares and means are on different scales, so a column holds only one of them. */
static bool choose_kind(const cd_bin_plan *plan, cd_bin_column *column) {
    static const char *const kinds[] = {NULL, "reads", "peaks", "a track"};
    const cd_bin_input *first = NULL;
    for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++) {
        const cd_bin_group *group = column->groups[sample];
        for (guint i = 0; group && i < group->inputs->len; i++) {
            const cd_bin_input *input = group->inputs->pdata[i];
            if (input->kind == CD_SIGNAL_EMPTY) continue;
            if (!first) first = input;
            if (input->kind != first->kind)
                return cd_fail("%s would mix %s (%s) with %s (%s)", column->name,
                               kinds[first->kind], first->path, kinds[input->kind], input->path);
        }
    }
    column->kind = first ? first->kind : CD_SIGNAL_READS;
    return true;
}

static bool read_group(const cd_bin_plan *plan, cd_bin_group *group, cd_signal_kind kind,
                       cd_bin_genome *genome, cd_source *held) {
    if (group && group->of.whole) group = group->of.whole;
    if (!group || group->kind != CD_SIGNAL_EMPTY) return true; /* another column has read it */
    group->kind = kind;
    if (kind == CD_SIGNAL_READS) return cd_bin_counts_read(group, plan->cells, genome, held);
    if (group->parts)
        return cd_fail("%s holds peaks or a track, and --cells needs reads or fragments",
                       ((cd_bin_input *)group->inputs->pdata[0])->path);
    for (guint i = 0; i < group->inputs->len; i++)
        if (!cd_bin_track_read(group->inputs->pdata[i], genome, held)) return false;
    return true;
}

static bool read_columns(const cd_bin_plan *plan, cd_bin_genome *genome, cd_source *held) {
    for (guint i = 0; i < plan->columns->len; i++)
        if (!choose_kind(plan, cd_bin_column_at(plan, i))) return false;
    for (guint i = 0; i < plan->columns->len; i++) {
        const cd_bin_column *column = cd_bin_column_at(plan, i);
        for (size_t sample = 0; sample < cd_names_count(plan->samples); sample++)
            if (!read_group(plan, column->groups[sample], column->kind, genome, held)) return false;
    }
    return true;
}

static void mention_unknown_lengths(const cd_bin_genome *genome) {
    for (size_t i = 0; i < genome->chromosomes->len && !genome->regions; i++) {
        const cd_bin_chromosome *chromosome = cd_bin_genome_at(genome, i);
        if (chromosome->length > 0 || chromosome->bins == 0) continue;
        cd_say("no file gives the length of chromosomes such as %s, so their bins end where the "
               "data do; --sizes gives whole chromosomes",
               chromosome->name);
        return;
    }
}

bool cd_bin(const cd_call *call, const cd_bin_settings *settings) {
    if (settings->by && !settings->cells) return cd_fail_usage("--by is only for --cells");
    g_autoptr(GArray) sheet = cd_sheet_new();
    g_autoptr(cd_header) design = cd_bin_sheet_fill(call, settings, sheet);
    if (!design || !protect_inputs(sheet)) return false;
    g_autoptr(cd_bin_plan) plan = cd_bin_plan_new(sheet, g_steal_pointer(&design), settings);
    if (!plan) return false;
    if (settings->list) return cd_sheet_write(call->output, sheet, plan->design, settings->sample);
    g_autoptr(cd_bin_genome) genome = cd_bin_genome_new(settings);
    g_autoptr(cd_source) held = cd_source_new(NULL, HELD_MEMORY);
    held->compress = true;
    if (!genome || (settings->cells && !cd_bin_plan_divide(plan, settings, genome->known)) ||
        !read_headers(plan, genome) || !cd_bin_genome_restrict(genome) ||
        !read_columns(plan, genome, held) || !cd_bin_genome_check(genome))
        return false;
    mention_unknown_lengths(genome);
    return cd_bin_output_write(call, plan, genome, held);
}
