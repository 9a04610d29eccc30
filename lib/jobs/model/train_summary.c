#include "jobs/model/train_summary.h"

#include "base/message.h"

static double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static bool is_set(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static void print_fits(const json_t *fits, size_t chosen) {
    bool held_out = json_object_get(json_array_get(fits, 0), "held_out") != NULL;
    g_autoptr(GString) table =
        g_string_new(held_out ? "fits to four fifths of the records" : "fits");
    g_string_append_printf(table, ":\n%8s %16s %10s %16s", "states", "log_likelihood", "parameters",
                           "bic");
    if (held_out) g_string_append_printf(table, " %16s", "held_out");
    for (size_t i = 0; i < json_array_size(fits); i++) {
        const json_t *fit = json_array_get(fits, i), *score = json_object_get(fit, "held_out");
        g_string_append_printf(table, "\n%8.0f %16.2f %10.0f %16.2f", number(fit, "states"),
                               number(fit, "log_likelihood"), number(fit, "parameters"),
                               number(fit, "bic"));
        if (json_is_number(score))
            g_string_append_printf(table, " %16.2f", json_number_value(score));
        if (json_is_null(score)) g_string_append_printf(table, " %16s", "-Inf");
        if (is_set(fit, "on_floor")) g_string_append(table, "  on a floor");
        if (number(fit, "states") == (double)chosen) g_string_append(table, "  chosen");
    }
    cd_say("%s", table->str);
}

void cd_train_summary(const cd_model *model, const cd_fit_settings *settings) {
    const json_t *notes = model->notes, *fits = json_object_get(notes, "fits");
    if (json_array_size(fits) > 1) print_fits(fits, model->states);
    cd_say("%zu state%s, %.0f records: log-likelihood %.4f, BIC %.2f, %.0f iterations",
           model->states, model->states == 1 ? "" : "s", number(notes, "records"),
           number(notes, "log_likelihood"), number(notes, "bic"), number(notes, "iterations"));
    if (settings->estimate_distance && model->distance > 0)
        cd_say("the best distance is %.4g bases", model->distance);
    else if (settings->estimate_distance)
        cd_say("no distance does better than the ordinary chain, so the model has none");

    if (!is_set(notes, "converged") && settings->tolerance != 0 && settings->most_iterations)
        cd_warn("the fit stopped at --max-iter before it converged");
    if (is_set(notes, "on_floor"))
        cd_warn("a state rests on the floor: it has next to no variance, or too few records; the "
                "data may have fewer states, or many equal values");
    const json_t *shares = json_object_get(notes, "occupancy");
    for (size_t k = 0; k < model->states; k++)
        if (json_number_value(json_array_get(shares, k)) * number(notes, "records") < 0.5)
            cd_warn("state %zu is empty; the data may have fewer states", k + 1);
}
