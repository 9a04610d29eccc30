#include "jobs/model/spec_chooser.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/marks.h"
#include "formats/signal/controls.h"
#include "hmm/model/plugins.h"
#include "jobs/model/background.h"
#include "jobs/model/kinds.h"
#include "stream/columns.h"

#define NAMES_SHOWN 12

struct cd_spec_chooser {
    const cd_header *header;
    GPtrArray *specs;   /* of cd_spec */
    bool *watched;      /* [column] */
    cd_extent *extents; /* [column], over the records so far */
    size_t records;
    bool chose_calls;
    cd_kinds *kinds; /* the source's; NULL unless the records are bins */
};

void cd_spec_chooser_free(cd_spec_chooser *self) {
    g_ptr_array_unref(self->specs);
    g_free(self->watched);
    g_free(self->extents);
    g_free(self);
}

static bool add_spec(cd_spec_chooser *self, cd_spec *spec) {
    if (!spec) return false;
    g_ptr_array_add(self->specs, spec);
    for (size_t c = 0; c < spec->setup.responses; c++) {
        size_t column = cd_header_find(self->header, spec->columns[c].name);
        if (self->watched[column])
            return cd_fail_usage(
                "column '%s' is a response of two emissions, and would count twice",
                spec->columns[c].name);
        self->watched[column] = true;
    }
    return true;
}

static bool start_specs(cd_spec_chooser *self, const cd_header *header, const GPtrArray *texts,
                        const cd_model *initial) {
    *self = (cd_spec_chooser){header, g_ptr_array_new_with_free_func((GDestroyNotify)cd_spec_unref),
                              g_new0(bool, header->column_count),
                              .extents = g_new(cd_extent, header->column_count)};
    for (size_t i = 0; i < header->column_count; i++)
        self->extents[i] = (cd_extent){INFINITY, -INFINITY, .whole = true};
    for (size_t e = 0; initial && e < initial->emission_count; e++)
        g_ptr_array_add(self->specs, cd_spec_ref(initial->emissions[e]->spec));
    for (guint e = 0; !initial && texts && e < texts->len; e++)
        if (!add_spec(self, cd_spec_parse(texts->pdata[e], header))) return false;
    if (self->specs->len) return true;

    g_autofree cd_columns *signals = cd_columns_choose_numbers(header, NULL);
    if (!signals) return false;
    for (size_t i = 0; i < signals->count; i++) self->watched[signals->index[i]] = true;
    return true;
}

cd_spec_chooser *cd_spec_chooser_new(const cd_header *header, const GPtrArray *texts,
                                     const cd_model *initial) {
    g_autoptr(cd_spec_chooser) self = g_new(cd_spec_chooser, 1);
    return start_specs(self, header, texts, initial) ? g_steal_pointer(&self) : NULL;
}

static bool see_block(cd_block *block, void *context) {
    cd_spec_chooser *self = context;
    bool choosing = self->specs->len == 0;
    for (size_t i = 0; i < self->header->column_count; i++) {
        cd_extent *all = &self->extents[i];
        if (!self->watched[i] || (all->minimum < all->maximum && !(choosing && all->whole)))
            continue;
        cd_extent part = CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(block, i), block->count);
        *all = (cd_extent){fmin(all->minimum, part.minimum), fmax(all->maximum, part.maximum),
                           .whole = all->whole && part.whole};
    }
    cd_progress("%zu records read", self->records += block->count);
    return true;
}

void cd_spec_chooser_watch(cd_spec_chooser *self, cd_source *source) {
    for (size_t column = 0; column < source->header->column_count; column++)
        if (self->watched[column]) cd_source_keep(source, &column, 1);
    for (guint e = 0; e < self->specs->len; e++) {
        const cd_plugin_setup *setup = &((const cd_spec *)self->specs->pdata[e])->setup;
        for (size_t c = 0; c < setup->responses + setup->predictors; c++)
            cd_source_keep(source,
                           &(size_t){cd_header_find(source->header, setup->columns[c].name)}, 1);
    }
    self->kinds = cd_kinds_watch(source, self->specs, self->watched);
    cd_source_watch(source, see_block, self);
}

static bool varies(const cd_spec_chooser *self, size_t column) {
    const cd_extent *extent = &self->extents[column];
    if (!self->watched[column] || extent->minimum < extent->maximum) return true;
    const char *name = self->header->columns[column].name;
    if (extent->minimum == extent->maximum)
        cd_warn("column '%s' is %g in every record, and is left out of the model", name,
                extent->minimum);
    else
        cd_warn("column '%s' has no values, and is left out of the model", name);
    return false;
}

static const char *plugin_for(const cd_spec_chooser *self, size_t column) {
    if (self->kinds) {
        cd_plugin_bins kind = cd_kinds_of_column(self->kinds, column);
        return kind == CD_BINS_COUNTS   ? "enrichment"
               : kind == CD_BINS_TRACKS ? "track"
               : kind == CD_BINS_OTHER  ? "gaussian"
                                        : "bernoulli";
    }
    const cd_extent *extent = &self->extents[column];
    if (!extent->whole || extent->minimum < 0) return "gaussian";
    if (extent->maximum <= 1) return "bernoulli";
    return cd_records_are_bins(self->header) ? "enrichment" : "negbin";
}

/* Any number may count as signal, a year or an expression too, so the choice is shown. */
static void announce(const char *lacking, const char *plugin, const GPtrArray *names) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, NAMES_SHOWN); i++)
        g_string_append_printf(list, "%s%s", i ? "," : "", (const char *)names->pdata[i]);
    if (names->len > NAMES_SHOWN)
        g_string_append_printf(list, " and %u more", names->len - NAMES_SHOWN);
    cd_say("no %s given; using %s:%s", lacking, plugin, list->str);
}

static bool add_default(cd_spec_chooser *self, const char *name, GPtrArray *columns) {
    announce("-e", name, columns);
    g_ptr_array_add(columns, NULL);
    const cd_plugin *plugin = cd_plugins_find(name);
    char *none[] = {NULL};
    cd_spec *spec =
        plugin ? cd_spec_new(plugin, (char **)columns->pdata, none, none, self->header) : NULL;
    if (spec) g_ptr_array_add(self->specs, spec);
    self->chose_calls |= spec && self->kinds && plugin->support == CD_SUPPORT_BINARY;
    return spec != NULL;
}

/* Older streams hold a library called Input as one more mark. */
static void adopt_controls(cd_spec_chooser *self, cd_header *header) {
    g_autofree bool *named = g_new0(bool, header->column_count);
    size_t counts = 0, controls = 0;
    for (size_t i = 0; self->kinds && i < header->column_count; i++) {
        if (!self->watched[i] || cd_kinds_of_column(self->kinds, i) != CD_BINS_COUNTS) continue;
        counts++;
        controls += named[i] = cd_is_control(header->columns[i].name);
    }
    if (!controls || controls == counts) return;
    cd_controls_adopt(header, named, true, "-e");
    for (size_t i = 0; i < header->column_count; i++) self->watched[i] &= !named[i];
}

static bool choose_plugins(cd_spec_chooser *self) {
    static const char *const plugins[] = {"bernoulli", "enrichment", "negbin", "track", "gaussian"};
    const cd_header *header = self->header;
    for (size_t i = 0; i < header->column_count; i++)
        self->watched[i] = self->watched[i] && varies(self, i);
    for (size_t p = 0; p < G_N_ELEMENTS(plugins); p++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (size_t i = 0; i < header->column_count; i++)
            if (self->watched[i] && strcmp(plugin_for(self, i), plugins[p]) == 0)
                g_ptr_array_add(names, header->columns[i].name);
        if (names->len && !add_default(self, plugins[p], names)) return false;
    }
    return true;
}

/* Adds what is left of a spec without its constant columns. With predictors the columns may go in
 * pairs, so those stay as they are, for the plugin to judge. */
static bool add_varying(const cd_spec_chooser *self, cd_spec *spec, GPtrArray *kept) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t c = 0; c < spec->setup.responses; c++)
        if (spec->setup.predictors ||
            varies(self, cd_header_find(self->header, spec->columns[c].name)))
            g_ptr_array_add(names, (gpointer)spec->columns[c].name);
    if (!names->len) return true;
    if (spec->defaulted) announce("columns", spec->plugin->name, names);
    bool whole = names->len == spec->setup.responses;
    g_ptr_array_add(names, NULL);
    cd_spec *rest = whole ? cd_spec_ref(spec)
                          : cd_spec_new(spec->plugin, (char **)names->pdata, (char *[]){NULL},
                                        (char *const *)spec->setup.options, self->header);
    if (rest) g_ptr_array_add(kept, rest);
    return rest != NULL;
}

static bool settle_specs(cd_spec_chooser *self) {
    g_autoptr(GPtrArray) given = self->specs;
    self->specs = g_ptr_array_new_with_free_func((GDestroyNotify)cd_spec_unref);
    if (!given->len && !choose_plugins(self)) return false;
    for (guint e = 0; e < given->len; e++)
        if (!add_varying(self, given->pdata[e], self->specs)) return false;
    return self->specs->len || cd_fail("no column varies, so there is nothing to fit");
}

const GPtrArray *cd_spec_chooser_settle(cd_spec_chooser *self, const cd_source *source) {
    if (!source->count) return cd_fail_null("the stream has no records to fit");
    if (!self->specs->len) adopt_controls(self, source->header);
    bool settled =
        settle_specs(self) && (!self->kinds || cd_kinds_accept(self->kinds, self->specs));
    return settled ? self->specs : NULL;
}

bool cd_spec_chooser_chose_calls(const cd_spec_chooser *self) { return self->chose_calls; }
