#include "jobs/model/train_summary.h"

#include <math.h>

#include "base/message.h"

static void print_fits(const GPtrArray *fits, size_t chosen) {
    bool held_out = !isnan(((const cd_notes *)fits->pdata[0])->held_out);
    g_autoptr(GString) table =
        g_string_new(held_out ? "fits to four fifths of the records" : "fits");
    g_string_append_printf(table, ":\n%8s %16s %10s %16s", "states", "log_likelihood", "parameters",
                           "bic");
    if (held_out) g_string_append_printf(table, " %16s", "held_out");
    for (guint i = 0; i < fits->len; i++) {
        const cd_notes *fit = fits->pdata[i];
        g_string_append_printf(table, "\n%8.0f %16.2f %10.0f %16.2f", fit->states,
                               fit->log_likelihood, fit->free_parameters, fit->bic);
        if (isfinite(fit->held_out)) g_string_append_printf(table, " %16.2f", fit->held_out);
        if (isinf(fit->held_out)) g_string_append_printf(table, " %16s", "-Inf");
        if (fit->on_floor == CD_YES) g_string_append(table, "  on a floor");
        if (fit->states == (double)chosen) g_string_append(table, "  chosen");
    }
    cd_say("%s", table->str);
}

void cd_train_summary(const cd_model *model, const cd_fit_settings *settings) {
    const cd_notes *notes = model->notes;
    if (notes->fits && notes->fits->len > 1) print_fits(notes->fits, model->states);
    cd_say("%zu state%s, %.0f records: log-likelihood %.4f, BIC %.2f, %.0f iterations",
           model->states, model->states == 1 ? "" : "s", notes->records, notes->log_likelihood,
           notes->bic, notes->iterations);
    if (settings->estimate_distance && model->distance > 0)
        cd_say("the best distance is %.4g bases", model->distance);
    else if (settings->estimate_distance)
        cd_say("no distance does better than the ordinary chain, so the model has none");

    if (notes->converged != CD_YES && settings->tolerance != 0 && settings->most_iterations)
        cd_warn("the fit stopped at --max-iter before it converged");
    if (notes->on_floor == CD_YES)
        cd_warn("a state rests on the floor: it has next to no variance, or too few records; the "
                "data may have fewer states, or many equal values");
    for (size_t k = 0; k < model->states; k++)
        if (notes->occupancy->values[k] * notes->records < 0.5)
            cd_warn("state %zu is empty; the data may have fewer states", k + 1);
}
