#include "jobs/enrichment/enrich.h"

#include "base/error.h"

bool cd_enrich(const cd_call *call, const cd_enrich_settings *settings) {
    bool terms = cd_term_sources_given(&settings->from);
    if (terms + (settings->beds != NULL) + (settings->anchors != NULL) != 1)
        return cd_fail_usage("give one kind of annotation: gene sets (--terms, --set, --columns), "
                             "intervals (--bed) or --anchors");
    if (terms) return cd_enrich_terms(call, settings);
    return settings->beds ? cd_enrich_overlap(call, settings) : cd_enrich_anchors(call, settings);
}
