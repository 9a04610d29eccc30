#include "jobs/model/plugin_list.h"

#include "base/error.h"
#include "base/message.h"
#include "hmm/model/plugins.h"
#include "jobs/model/plugin_checks.h"
#include "stream/results.h"

typedef struct {
    cd_results *results;
    uint64_t seed;
    GPtrArray *faults; /* messages */
} survey;

static void keep_fault(survey *found) {
    g_ptr_array_add(found->faults, g_strdup(cd_error_message()));
    cd_error_clear();
}

typedef void visitor(survey *found, const char *operand, const char *word, const cd_plugin *plugin);

static bool visit_plugins(const cd_call *call, const char *titles, visitor *visit) {
    g_auto(GStrv) installed = cd_plugins_names();
    const char *const *operands =
        call->operand_count ? call->operands : (const char *const *)installed;
    size_t count = call->operand_count ? call->operand_count : g_strv_length(installed);
    if (!count) return cd_fail("no plugins are installed");
    g_autoptr(cd_results) results = cd_results_open(call->output, titles);
    if (!results) return false;
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    survey found = {results, call->seed, faults};
    for (size_t i = 0; i < count; i++) {
        g_autofree char *word = g_strndup(operands[i], strcspn(operands[i], ":"));
        const cd_plugin *plugin = cd_plugins_open(word);
        if (plugin)
            visit(&found, operands[i], word, plugin);
        else
            keep_fault(&found);
    }
    if (!cd_results_finish(results)) return false;
    for (size_t i = 0; i + 1 < faults->len; i++) cd_message_error(faults->pdata[i]);
    return !faults->len || cd_fail("%s", (char *)faults->pdata[faults->len - 1]);
}

static void list_one(survey *found, G_GNUC_UNUSED const char *operand, const char *word,
                     const cd_plugin *plugin) {
    static const char *const supports[] = {"real", "count", "binary"};
    g_autofree char *path = cd_plugins_locate(word);
    cd_results_text(found->results, plugin->name);
    cd_results_text(found->results, supports[plugin->support]);
    cd_results_text(found->results, plugin->takes_predictors ? "yes" : "no");
    cd_results_text(found->results, plugin->options);
    cd_results_text(found->results, plugin->summary);
    cd_results_text(found->results, path ? path : word);
}

bool cd_plugin_list(const cd_call *call) {
    return visit_plugins(call, "plugin\tvalues\tpredictors\toptions\tsummary\tfile", list_one);
}

/* The table has every failure; the first is also the plugin's message. */
static void check_subject(survey *found, const char *operand, cd_subject *subject) {
    bool sound = true;
    for (const cd_plugin_check *check = cd_plugin_checks; check->name; check++) {
        bool passed = check->run(subject);
        cd_results_text(found->results, operand);
        cd_results_count(found->results, subject->emission->setup.predictors);
        cd_results_text(found->results, check->name);
        cd_results_text(found->results, passed ? "pass" : "fail");
        cd_results_text(found->results, cd_error_message());
        if (!passed && sound) {
            cd_fail_context("plugin %s fails '%s'", subject->emission->spec->plugin->name,
                            check->name);
            keep_fault(found);
        }
        cd_error_clear();
        sound &= passed;
    }
}

/* With predictors and without, as far as the plugin accepts them. */
static void check_one(survey *found, const char *operand, G_GNUC_UNUSED const char *word,
                      const cd_plugin *plugin) {
    cd_say("checking %s", operand); /* tells whose fault a crash is */
    bool checked = false;
    for (int with_predictors = 0; with_predictors <= plugin->takes_predictors; with_predictors++) {
        g_autoptr(cd_subject) subject = cd_subject_new(operand, with_predictors, found->seed);
        if (subject) check_subject(found, operand, subject);
        checked |= subject != NULL;
    }
    if (!checked) keep_fault(found);
    cd_error_clear();
}

bool cd_plugin_check_all(const cd_call *call) {
    return visit_plugins(call, "plugin\tpredictors\tcheck\tresult\treason", check_one);
}
