#include "jobs/summary/report.h"

#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "report/exhibit.h"
#include "report/figures.h"
#include "report/locus.h"

static void free_listing(void *listing) { cd_listing_free(listing); }

static GPtrArray *read_listings(const char *const *paths, size_t count) {
    g_autoptr(GPtrArray) listings = g_ptr_array_new_with_free_func(free_listing);
    for (size_t i = 0; i < count; i++) {
        cd_listing *listing = cd_listing_read(paths[i]);
        if (!listing) return NULL;
        g_ptr_array_add(listings, listing);
    }
    return g_steal_pointer(&listings);
}

static bool add_loci(cd_page *page, const cd_survey *survey, const cd_report_settings *settings) {
    g_autoptr(cd_genes) genes = NULL;
    if (settings->annotation) {
        if (!survey->covers_bases)
            return cd_fail_usage("--genes is for a stream of bins; to show one gene, use --gene");
        genes = cd_genes_read(settings->annotation, &(cd_gene_choice){0});
        if (!genes || !cd_genes_match(genes, survey->header)) return false;
    }
    g_autoptr(cd_tracks) tracks = cd_tracks_new(survey, settings->columns, genes);
    return tracks && cd_figures_loci(page, tracks, settings->regions, settings->genes);
}

static char *describe_model(const cd_survey *survey) {
    const cd_stored_model *model = survey->header->model;
    GString *text = g_string_new(model ? "A hidden Markov model: " : "");
    for (size_t i = 0; model && i < model->emission_count; i++) {
        const cd_stored_emission *emission = &model->emissions[i];
        size_t count = g_strv_length(emission->columns),
               predictors = g_strv_length(emission->predictors);
        g_string_append_printf(text, "%s%s for ", i ? "; " : "", emission->plugin);
        if (count > 12) g_string_append_printf(text, "%zu columns", count);
        for (size_t j = 0; count <= 12 && j < count; j++)
            g_string_append_printf(text, "%s%s", j ? ", " : "", emission->columns[j]);
        if (predictors)
            g_string_append_printf(text, " on %zu predictor%s", predictors,
                                   predictors > 1 ? "s" : "");
    }
    return g_string_free(text, false);
}

static bool write_page(const cd_page *page, const cd_survey *survey, const char *title,
                       const char *path) {
    g_autofree char *subtitle = describe_model(survey);
    g_autofree char *html =
        cd_page_finish(page, title ?: "Chromatin states", cd_phrase_cut(subtitle, 300).text);
    g_autoptr(cd_output) output = cd_output_open(path);
    if (!output) return false;
    fputs(html, cd_output_file(output));
    return cd_output_commit(output);
}

bool cd_report(const cd_call *call, const cd_report_settings *settings) {
    if (!call->output && isatty(STDOUT_FILENO))
        return cd_fail_usage(
            "the report is a web page; name its file with -o, as in -o report.html");
    size_t streams = call->operand_count && !g_str_has_suffix(call->operands[0], ".tsv");
    g_autoptr(cd_survey) survey =
        cd_survey_read(streams ? call->input : NULL, settings->colors == CD_REPORT_MODEL);
    if (!survey) return false;
    /* After the stream, since an earlier stage of the pipe may be writing them. */
    g_autoptr(GPtrArray) listings =
        read_listings(call->operands + streams, call->operand_count - streams);
    if (!listings) return false;

    g_autoptr(cd_page) page = cd_page_begin();
    cd_figures_summary(page, survey);
    cd_figures_model(page, survey);
    if (!add_loci(page, survey, settings) || !cd_figures_genome(page, survey)) return false;
    cd_figures_domains(page, survey);
    cd_exhibits_add(page, survey, listings);
    return write_page(page, survey, settings->title, call->output);
}
