#include "jobs/summary/report.h"

#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "report/figures.h"

static cd_genes *read_annotation(const cd_report_stream *stream, const char *path) {
    if (!stream->covers_bases)
        return cd_fail_usage_null("--genes is for a stream of bins; to show one gene, use --gene");
    g_autoptr(cd_genes) genes = cd_genes_read(path, &(cd_gene_choice){0});
    return genes && cd_genes_match(genes, stream->header) ? g_steal_pointer(&genes) : NULL;
}

static char *describe_model(const cd_report_stream *stream) {
    const cd_stored_model *model = stream->header->model;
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

static bool write_page(const cd_html_page *page, const cd_report_stream *stream, const char *title,
                       const char *path) {
    g_autofree char *subtitle = describe_model(stream);
    g_autofree char *html =
        cd_html_page_text(page, title ?: "Chromatin states", cd_phrase_cut(subtitle, 300).text);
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
    g_autoptr(cd_report_stream) stream = cd_report_stream_open(streams ? call->input : NULL);
    cd_loci_request loci = {.regions = settings->regions, .genes = settings->genes};
    if (!stream || !cd_locus_tracks_choose(&loci.tracks, stream->header, settings->columns))
        return false;
    cd_figures_loci_keep(stream, &loci);
    if (!cd_report_stream_read(stream, settings->colors == CD_REPORT_MODEL)) return false;

    /* After the stream, since an earlier stage of the pipe may be writing them. */
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)cd_report_table_free);
    for (size_t i = streams; i < call->operand_count; i++) {
        cd_report_table *table = cd_report_table_read(call->operands[i]);
        if (!table) return false;
        g_ptr_array_add(tables, table);
    }
    g_autoptr(cd_genes) annotation =
        settings->annotation ? read_annotation(stream, settings->annotation) : NULL;
    if (settings->annotation && !annotation) return false;
    loci.annotation = annotation;

    g_autoptr(cd_html_page) page = cd_html_page_new();
    cd_figures_summary(page, stream);
    cd_figures_model(page, stream);
    if (!cd_figures_loci(page, stream, &loci)) return false;
    cd_figures_genome(page, stream);
    cd_figures_domains(page, stream);
    cd_figures_tables(page, stream, tables);
    return write_page(page, stream, settings->title, call->output);
}
