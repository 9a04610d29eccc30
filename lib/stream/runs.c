#include "stream/runs.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"

void cd_breaks_find(cd_breaks *seen, const cd_header *header, cd_block *block, bool *breaks) {
    memset(breaks, 0, block->count * sizeof *breaks);
    breaks[0] =
        !seen->started || seen->sample != block->sample || seen->chromosome != block->chromosome;
    double end = 0;
    if (header->kind == CD_KIND_BINS) {
        const double *starts = cd_block_numbers(block, cd_header_role(header, CD_ROLE_START));
        const double *ends = cd_block_numbers(block, cd_header_role(header, CD_ROLE_END));
        breaks[0] |= starts[0] != seen->end;
        for (size_t i = 1; i < block->count; i++) breaks[i] = starts[i] != ends[i - 1];
        end = ends[block->count - 1];
    }
    *seen = (cd_breaks){true, block->sample, block->chromosome, end};
}

bool *cd_breaks_of_table(cd_table *table) {
    bool *breaks = g_new(bool, table->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    cd_breaks seen = {0};
    for (size_t i = 0, first = 0; cd_table_block(table, i, block); i++, first += block->count)
        cd_breaks_find(&seen, table->header, block, breaks + first);
    breaks[table->count] = true;
    return breaks;
}

GArray *cd_runs_find(cd_table *table, size_t column) {
    const char *name = table->header->columns[column].name;
    if (cd_header_require_number(table->header, name) == CD_NONE) return NULL;
    const double *states = cd_table_numbers(table, column);
    g_autofree bool *breaks = cd_breaks_of_table(table);
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(cd_run));
    for (size_t sequence = 0, i = 0; i < table->count;) {
        double state = states[i];
        if (!isnan(state) && (state < 1 || state > CD_MAX_STATES || state != floor(state)))
            return cd_fail_null("column '%s' holds %g, where states from 1 to %d were expected",
                                name, state, CD_MAX_STATES);
        if (i == table->sequences[sequence].first + table->sequences[sequence].count) sequence++;
        cd_run run = {sequence, i, 0, isnan(state) ? 0 : (size_t)state};
        do i++;
        while (i < table->count && !breaks[i] &&
               (run.state ? states[i] == state : isnan(states[i])));
        run.count = i - run.first;
        g_array_append_val(runs, run);
    }
    return g_steal_pointer(&runs);
}
