/* Single cells: the plan gets a sample for each group of cells in each of the sheet's samples, and
 * the reads of a file are dealt to those by their barcodes. */
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "jobs/bin/bin_stages.h"
#include "stream/design.h"

/* One of the new samples. */
typedef struct {
    size_t origin, group; /* among those of the cells */
    size_t sample;        /* the plan's, before it is divided */
} pseudobulk;

struct cd_bin_dealer {
    GHashTable *by_barcode; /* to the first of its cd_bin_share, counted from 1 */
    GArray *shares;
    char *unlisted; /* a barcode, for a message */
    const cd_single_cell *example;
};

static void report_shared_barcodes(const cd_cell_groups *cells) {
    if (cd_names_count(cells->origins) < 2) return;
    for (guint i = 0; i < cells->cells->len; i++)
        if (g_array_index(cells->cells, cd_single_cell, i).origin != CD_NONE) return;
    cd_say("%s names no samples, so each barcode is looked for in all of them; a column called "
           "sample would tell them apart",
           cells->name);
}

/* Which groups have cells of an origin, in some mark or, unless it is CD_NONE, in this one. */
static bool *groups_in(const cd_cell_groups *cells, size_t origin, size_t mark) {
    bool *present = g_new0(bool, cd_names_count(cells->groups));
    for (guint i = 0; i < cells->cells->len; i++) {
        const cd_single_cell *cell = &g_array_index(cells->cells, cd_single_cell, i);
        present[cell->group] |= (cell->origin == CD_NONE || cell->origin == origin) &&
                                (cell->mark == CD_NONE || mark == CD_NONE || cell->mark == mark);
    }
    return present;
}

static bool add_pseudobulks(const cd_bin_plan *plan, size_t origin, GArray *all, cd_names *names) {
    const cd_cell_groups *cells = plan->cells;
    const char *prefix = cd_names_at(cells->origins, origin);
    size_t sample = cells->splits ? 0 : cd_names_find(plan->samples, prefix), before = all->len;
    if (sample == CD_NONE) return true; /* --sample leaves it out */
    g_autofree bool *present = groups_in(cells, origin, CD_NONE);
    for (size_t group = 0; group < cd_names_count(cells->groups); group++) {
        if (!present[group]) continue;
        g_autofree char *name =
            g_strconcat(prefix, *prefix ? "_" : "", cd_names_at(cells->groups, group), NULL);
        if (cd_names_add(names, name) != all->len)
            return cd_fail("%s: two samples would be called %s; rename a group", cells->name, name);
        if (all->len == CD_MAX_SAMPLES)
            return cd_fail("%s makes more than %d samples", cells->name, CD_MAX_SAMPLES);
        g_array_append_val(all, ((pseudobulk){origin, group, sample}));
    }
    if (all->len == before)
        cd_warn("%s has no cells of %s, which is left out", cells->name, prefix);
    return true;
}

/* Where the sheet has no conditions, the groups are what is to be compared. */
static void describe(const cd_bin_plan *plan, const GArray *all, cd_header *design) {
    bool has_conditions = cd_design_has(plan->design, CD_CONDITION);
    for (guint i = 0; i < all->len; i++) {
        const pseudobulk *each = &g_array_index(all, pseudobulk, i);
        const char *group = cd_names_at(plan->cells->groups, each->group);
        g_autofree char *origin =
            g_utf8_make_valid(cd_names_at(plan->cells->origins, each->origin), -1);
        cd_design_copy(
            design, i, plan->design,
            cd_names_find(plan->design->samples, cd_names_at(plan->samples, each->sample)));
        if (!has_conditions) cd_header_set_level(design, CD_CONDITION, i, group);
        cd_header_set_level(design, CD_CELL_GROUP, i, group);
        if (*origin) cd_header_set_level(design, CD_CELL_ORIGIN, i, origin);
    }
}

static cd_bin_group *add_part(cd_bin_group *whole, const pseudobulk *of, size_t mark,
                              const char *sample) {
    if (!whole->parts) whole->parts = g_ptr_array_new_with_free_func(cd_bin_group_free);
    cd_bin_group *part = g_new(cd_bin_group, 1);
    *part = (cd_bin_group){.inputs = g_ptr_array_ref(whole->inputs),
                           .of = {whole, of->origin, of->group, mark, g_intern_string(sample)}};
    g_ptr_array_add(whole->parts, part);
    return part;
}

/* A control is seldom from single cells, and serves every group whole. */
static cd_bin_column *divide_column(const cd_bin_plan *plan, size_t mark, const GArray *all,
                                    const cd_names *names) {
    const cd_bin_column *old = cd_bin_column_at(plan, mark);
    cd_bin_column *column = g_malloc0(sizeof *column + all->len * sizeof(cd_bin_group *));
    *column = *old;
    g_autofree bool *present = NULL;
    for (guint i = 0; i < all->len; i++) {
        const pseudobulk *each = &g_array_index(all, pseudobulk, i);
        if (i == 0 || each->origin != each[-1].origin) {
            g_free(present);
            present = groups_in(plan->cells, each->origin, mark);
        }
        cd_bin_group *whole = old->groups[each->sample];
        if (!whole || old->is_control)
            column->groups[i] = whole;
        else if (present[each->group])
            column->groups[i] = add_part(whole, each, mark, cd_names_at(names, i));
        else
            cd_warn("%s has no cells with %s, which is missing there", cd_names_at(names, i),
                    old->name);
    }
    return column;
}

bool cd_bin_plan_divide(cd_bin_plan *plan, const cd_bin_settings *settings, cd_header *counts) {
    g_autoptr(cd_names) marks = cd_names_new();
    for (guint i = 0; i < plan->columns->len && !cd_bin_column_at(plan, i)->is_control; i++)
        cd_names_add(marks, cd_bin_column_at(plan, i)->name);
    for (guint i = 0; i < plan->sheet->len; i++)
        if (g_array_index(plan->sheet, cd_sheet_entry, i).spike_in > 0)
            return cd_fail(
                "a library's spike-in says nothing of its groups of cells; with --cells, "
                "leave that column out of the sheet");
    plan->cells =
        cd_cell_groups_read(settings->cells, settings->by, plan->design->samples, marks, counts);
    if (!plan->cells) return false;
    report_shared_barcodes(plan->cells);

    g_autoptr(GArray) all = g_array_new(false, false, sizeof(pseudobulk));
    g_autoptr(cd_header) design = cd_header_new(CD_KIND_ROWS);
    for (size_t origin = 0; origin < cd_names_count(plan->cells->origins); origin++)
        if (!add_pseudobulks(plan, origin, all, design->samples)) return false;
    if (all->len == 0) return cd_fail("%s has no cells of %s", plan->cells->name, settings->sample);
    describe(plan, all, design);
    for (guint i = 0; i < plan->columns->len; i++) {
        cd_bin_column *column = divide_column(plan, i, all, design->samples);
        g_free(plan->columns->pdata[i]);
        plan->columns->pdata[i] = column;
    }
    cd_names_free(plan->samples);
    plan->samples = cd_names_new();
    for (guint i = 0; i < all->len; i++)
        cd_names_add(plan->samples, cd_names_at(design->samples, i));
    cd_header_free(plan->design);
    plan->design = g_steal_pointer(&design);
    return true;
}

void cd_bin_dealer_free(cd_bin_dealer *dealer) {
    if (!dealer) return;
    g_hash_table_unref(dealer->by_barcode);
    g_array_unref(dealer->shares);
    g_free(dealer->unlisted);
    g_free(dealer);
}

const cd_bin_share *cd_bin_dealer_next(const cd_bin_dealer *dealer, size_t number) {
    return number ? &g_array_index(dealer->shares, cd_bin_share, number - 1) : NULL;
}

/* A cell may count in several samples that share its file, but in only one group of each. */
static bool add_share(cd_bin_dealer *dealer, const cd_cell_groups *cells, const cd_bin_group *whole,
                      const cd_single_cell *cell, const char *barcode, size_t part) {
    const cd_bin_part *own = &((cd_bin_group *)whole->parts->pdata[part])->of;
    size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(dealer->by_barcode, barcode));
    for (const cd_bin_share *share = cd_bin_dealer_next(dealer, first); share;
         share = cd_bin_dealer_next(dealer, share->next)) {
        const cd_bin_part *other = &((cd_bin_group *)whole->parts->pdata[share->part])->of;
        if (share->part == part) return true;
        if (other->mark == own->mark && (cells->splits || other->origin == own->origin))
            return cd_fail(
                "%s, line %zu: %.60s is in both %s and %s; if these are cells of two "
                "libraries, name those in a column called sample or mark, as the sheet does",
                cells->name, cell->line, barcode, other->sample, own->sample);
    }
    g_array_append_val(dealer->shares, ((cd_bin_share){part, first}));
    g_hash_table_insert(dealer->by_barcode, (char *)barcode, GSIZE_TO_POINTER(dealer->shares->len));
    return true;
}

cd_bin_dealer *cd_bin_dealer_new(const cd_cell_groups *cells, const cd_bin_group *whole) {
    g_autoptr(cd_bin_dealer) dealer = g_new(cd_bin_dealer, 1);
    *dealer = (cd_bin_dealer){g_hash_table_new(g_str_hash, g_str_equal),
                              .shares = g_array_new(false, false, sizeof(cd_bin_share))};
    /* The parts of each group are chained, and counted from 1. */
    g_autofree size_t *first = g_new0(size_t, cd_names_count(cells->groups));
    g_autofree size_t *next = g_new(size_t, whole->parts->len);
    for (guint i = 0; i < whole->parts->len; i++) {
        size_t group = ((cd_bin_group *)whole->parts->pdata[i])->of.group;
        next[i] = first[group];
        first[group] = i + 1;
    }
    for (guint i = 0; i < cells->cells->len; i++) {
        const cd_single_cell *cell = &g_array_index(cells->cells, cd_single_cell, i);
        for (size_t k = first[cell->group]; k; k = next[k - 1]) {
            const cd_bin_part *part = &((cd_bin_group *)whole->parts->pdata[k - 1])->of;
            if ((cell->origin != CD_NONE && cell->origin != part->origin) ||
                (cell->mark != CD_NONE && cell->mark != part->mark))
                continue;
            if (!dealer->example) dealer->example = cell;
            if (!add_share(dealer, cells, whole, cell, cell->barcode, k - 1) ||
                (cell->bare && !add_share(dealer, cells, whole, cell, cell->bare, k - 1)))
                return NULL;
        }
    }
    return g_steal_pointer(&dealer);
}

const cd_bin_share *cd_bin_dealer_find(cd_bin_dealer *dealer, cd_barcode barcode) {
    char plain[CD_MAX_NAME + 1];
    size_t length = MIN(cd_barcode_plain_length(barcode), CD_MAX_NAME);
    memcpy(plain, barcode.text, length);
    plain[length] = '\0';
    size_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(dealer->by_barcode, plain));
    if (!first && !dealer->unlisted) dealer->unlisted = g_strdup(plain);
    return cd_bin_dealer_next(dealer, first);
}

bool cd_bin_dealer_fail(const cd_bin_dealer *dealer, const cd_cell_groups *cells,
                        const char *file) {
    if (!dealer->unlisted)
        return cd_fail("%s has no cell barcodes; expected them in column 4, or in the tag CB",
                       file);
    return cd_fail(
        "%s has none of the barcodes of %s: it has such as %.60s, and they are like %.60s%s", file,
        cells->name, dealer->unlisted, dealer->example->barcode,
        strpbrk(dealer->example->barcode, "#_") && !dealer->example->bare
            ? "; tell the cells' libraries by a column called sample, with the names of "
              "the sheet or of --sample"
            : "");
}
