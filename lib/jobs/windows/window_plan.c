#include "jobs/windows/window_plan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "stream/columns.h"

static const char *const region_names[CD_REGIONS] = {"tss", "tes", "body", "cds"};

/* For each column of the bins, the regions that it is averaged over, one bit each. */
typedef unsigned region_set;

void cd_window_plan_free(cd_window_plan *plan) {
    if (!plan) return;
    for (size_t region = 0; region < CD_REGIONS; region++) g_array_unref(plan->profiles[region]);
    cd_header_free(plan->header);
    g_free(plan);
}

cd_base_range cd_window_plan_span(const cd_window_plan *plan, const cd_gene *gene,
                                  cd_region region) {
    if (plan->profiles[region]->len == 0) return (cd_base_range){0};
    if (region == CD_REGION_BODY) return gene->body;
    if (region == CD_REGION_CDS) return gene->coding;
    /* The anchor lies between two bases, so that the strands mirror each other. */
    bool left = (gene->strand == '+') == (region == CD_REGION_TSS);
    int64_t anchor = left ? gene->body.start : gene->body.end;
    return (cd_base_range){anchor - plan->flank, anchor + plan->flank};
}

static bool assign_region(const cd_header *bins, const char *assignment, region_set *sets) {
    const char *equals = strrchr(assignment, '=');
    size_t region = 0;
    while (equals && region < CD_REGIONS && g_ascii_strcasecmp(equals + 1, region_names[region]))
        region++;
    if (!equals || region == CD_REGIONS)
        return cd_fail_usage("--region takes COLS=body, cds, tes or tss, not '%s'", assignment);
    g_autofree char *list = g_strndup(assignment, (size_t)(equals - assignment));
    g_autofree cd_columns *columns = cd_columns_choose_numbers(bins, list);
    if (!columns) return false;
    for (size_t i = 0; i < columns->count; i++) sets[columns->index[i]] |= 1U << region;
    return true;
}

static size_t control_of(const cd_header *bins, size_t column) {
    const char *name = bins->columns[column].attributes.control;
    size_t control = name ? cd_header_find(bins, name) : CD_NONE;
    return control != CD_NONE && bins->columns[control].type != CD_TEXT ? control : CD_NONE;
}

static region_set *choose_regions(const cd_header *bins, const cd_tss_window_settings *settings) {
    g_autofree region_set *sets = g_new0(region_set, bins->column_count);
    for (size_t i = 0; settings->regions && i < settings->regions->len; i++)
        if (!assign_region(bins, settings->regions->pdata[i], sets)) return NULL;
    g_autofree cd_columns *chosen = cd_columns_choose_numbers(bins, settings->columns);
    if (!chosen) return NULL;
    for (size_t i = 0; i < chosen->count; i++)
        if (sets[chosen->index[i]] == 0) sets[chosen->index[i]] = 1U << CD_REGION_TSS;

    /* A control is wanted wherever its signals are. */
    for (size_t column = 0; column < bins->column_count; column++)
        if (control_of(bins, column) != CD_NONE) sets[control_of(bins, column)] |= sets[column];
    return g_steal_pointer(&sets);
}

/* Bases from the anchor to the window's 5' edge. */
static int64_t edge_of(const cd_window_plan *plan, cd_region region, size_t step) {
    return 2 * plan->flank / (int64_t)plan->steps[region] * (int64_t)step - plan->flank;
}

static char *window_name(const cd_window_plan *plan, const char *mark, region_set regions,
                         cd_region region, size_t step) {
    GString *name = g_string_new(mark);
    if (region != CD_REGION_TSS && regions != 1U << region)
        g_string_append_printf(name, "_%s", region_names[region]);
    if (plan->steps[region] > 1)
        g_string_append_printf(name, "_%" PRId64, edge_of(plan, region, step));
    return g_string_free(name, false);
}

static bool add_window(cd_window_plan *plan, const cd_header *bins, const region_set *sets,
                       size_t column, cd_region region, size_t step) {
    const cd_column *mark = &bins->columns[column];
    g_autofree char *name = window_name(plan, mark->name, sets[column], region, step);
    if (cd_header_find(plan->header, name) != CD_NONE)
        return cd_fail("two columns would be named %s; rename one, or leave it out with -c", name);
    if (plan->header->column_count == CD_MAX_COLUMNS)
        return cd_fail_usage("the windows pass the limit of %d columns; raise --step",
                             CD_MAX_COLUMNS);

    cd_role role = mark->role == CD_ROLE_CONTROL ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL;
    size_t index = cd_header_put_as(plan->header, mark, name, role);
    plan->header->columns[index].type = CD_REAL;
    cd_attributes *attributes = &plan->header->columns[index].attributes;
    attributes->mark = g_intern_string(mark->name);
    attributes->region = g_intern_string(region_names[region]);
    if (region == CD_REGION_TSS || region == CD_REGION_TES) {
        int64_t twice = edge_of(plan, region, step) + edge_of(plan, region, step + 1);
        attributes->offset = trunc((double)twice / 2);
    }
    size_t control = control_of(bins, column);
    if (control != CD_NONE) {
        g_autofree char *control_name =
            window_name(plan, bins->columns[control].name, sets[control], region, step);
        attributes->control = g_intern_string(control_name);
    }
    plan->window_count++;
    return true;
}

static cd_header *header_of_genes(const cd_header *bins) {
    cd_header *header = cd_header_without_columns(bins);
    header->kind = CD_KIND_ROWS;
    header->bin_width = 0;
    cd_header_set_model(header, NULL); /* it describes bins */
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    cd_header_put(header, "name", CD_TEXT, CD_ROLE_ID);
    cd_header_put(header, "strand", CD_TEXT, CD_ROLE_STRAND);
    cd_header_put(header, "tss", CD_INTEGER, CD_ROLE_TSS);
    return header;
}

cd_window_plan *cd_window_plan_new(const cd_header *bins, const cd_tss_window_settings *settings) {
    g_autofree region_set *sets = choose_regions(bins, settings);
    if (!sets) return NULL;
    g_autoptr(cd_window_plan) plan = g_new0(cd_window_plan, 1);
    plan->flank = settings->flank;
    plan->header = header_of_genes(bins);
    for (size_t region = 0; region < CD_REGIONS; region++) {
        bool stepped = settings->step > 0 && region <= CD_REGION_TES;
        plan->steps[region] = stepped ? (size_t)(2 * settings->flank / settings->step) : 1;
        plan->profiles[region] = g_array_new(false, false, sizeof(cd_profile));
    }
    for (size_t column = 0; column < bins->column_count; column++) {
        for (cd_region region = 0; region < CD_REGIONS; region++) {
            if (!(sets[column] & 1U << region)) continue;
            cd_profile profile = {column, plan->window_count};
            g_array_append_val(plan->profiles[region], profile);
            for (size_t step = 0; step < plan->steps[region]; step++)
                if (!add_window(plan, bins, sets, column, region, step)) return NULL;
        }
    }
    return g_steal_pointer(&plan);
}
