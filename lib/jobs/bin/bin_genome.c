/* The chromosomes that `bin` bins, and which of their bins are wanted.
 *
 * They are those of --sizes, or else all that any file names. One that no header gives a length
 * ends with the last bin that a record or region reaches. */
#include <inttypes.h>

#include "base/error.h"
#include "base/random.h"
#include "jobs/bin/bin_stages.h"

static size_t add_chromosome(cd_bin_genome *genome, const char *name, int64_t length) {
    int64_t width = genome->settings->width;
    bool partial_bin = length % width != 0 && genome->settings->preset != CD_BIN_CHROMHMM;
    cd_random random = {g_str_hash(name)};
    cd_bin_chromosome chromosome = {g_intern_string(name), length, length / width + partial_bin,
                                    cd_random_next(&random), false};
    g_array_append_val(genome->chromosomes, chromosome);
    return genome->chromosomes->len - 1;
}

/* A matcher's names must stay as they are, so new ones wait until its file is done. */
static void publish_names(cd_bin_genome *genome, const char *source) {
    for (size_t i = genome->known->lengths->len; i < genome->chromosomes->len; i++) {
        const cd_bin_chromosome *chromosome = cd_bin_genome_at(genome, i);
        cd_header_add_chromosome(genome->known, chromosome->name, chromosome->length);
        if (!genome->source) genome->source = g_intern_string(source);
    }
}

cd_bin_genome *cd_bin_genome_new(const cd_bin_settings *settings) {
    g_autoptr(cd_bin_genome) genome = g_new0(cd_bin_genome, 1);
    genome->settings = settings;
    genome->chromosomes = g_array_new(false, false, sizeof(cd_bin_chromosome));
    cd_header *known = genome->known = cd_header_new(CD_KIND_BINS);
    if (!settings->sizes) return g_steal_pointer(&genome);

    if (!cd_chromosomes_read_sizes(settings->sizes, known->chromosomes, known->lengths))
        return NULL;
    genome->source = settings->sizes;
    for (size_t i = 0; i < known->lengths->len; i++)
        add_chromosome(genome, cd_names_at(known->chromosomes, i),
                       g_array_index(known->lengths, int64_t, i));
    return g_steal_pointer(&genome);
}

void cd_bin_genome_free(cd_bin_genome *genome) {
    if (!genome) return;
    cd_chromosome_matcher_free(genome->matcher);
    cd_intervals_free(genome->regions);
    cd_intervals_free(genome->blacklist);
    cd_header_free(genome->known);
    g_array_unref(genome->chromosomes);
    g_free(genome);
}

/* hg19's chrM and GRCh37's MT are different sequences, in assemblies that are otherwise one. */
static bool is_other_mitochondrion(const cd_bin_chromosome *known, const char *name,
                                   int64_t length) {
    return length > 0 && known->length > 0 && length != known->length &&
           !g_str_equal(name, known->name) &&
           g_regex_match_simple("^(chr)?MT?$", name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static size_t place_name(cd_bin_genome *genome, const char *name, int64_t length) {
    size_t place = cd_chromosome_matcher_find(genome->matcher, name);
    if (place == CD_NONE || is_other_mitochondrion(cd_bin_genome_at(genome, place), name, length))
        return genome->settings->sizes ? CD_NONE : add_chromosome(genome, name, length);
    cd_bin_chromosome *chromosome = cd_bin_genome_at(genome, place);
    if (chromosome->provisional) {
        chromosome->name = g_intern_string(name);
        chromosome->provisional = false;
    }
    return place;
}

static cd_chromosome_matcher *new_matcher(const cd_bin_genome *genome, const char *source) {
    return cd_chromosome_matcher_new(source, genome->known->chromosomes, genome->source);
}

void cd_bin_genome_extend(cd_bin_genome *genome, cd_bin_input *input) {
    const cd_signal_file *file = input->file;
    if (!genome->matcher) genome->matcher = new_matcher(genome, file->name);
    for (size_t i = input->places->len; i < cd_names_count(file->names); i++) {
        int64_t length = i < file->lengths->len ? g_array_index(file->lengths, int64_t, i) : 0;
        size_t place = place_name(genome, cd_names_at(file->names, i), length);
        g_array_append_val(input->places, place);
    }
}

bool cd_bin_genome_settle(cd_bin_genome *genome, const cd_bin_input *input) {
    g_autoptr(cd_chromosome_matcher) matcher = g_steal_pointer(&genome->matcher);
    if (matcher && !cd_chromosome_matcher_finish(matcher)) return false;
    publish_names(genome, input->file->name);
    return true;
}

bool cd_bin_genome_declare(cd_bin_genome *genome, cd_bin_input *input) {
    const cd_signal_file *file = input->file;
    genome->matcher = new_matcher(genome, file->name);
    cd_chromosome_matcher_expect(genome->matcher, file->names);
    cd_bin_genome_extend(genome, input);
    for (size_t i = 0; i < input->places->len; i++) {
        size_t place = g_array_index(input->places, size_t, i);
        if (place != CD_NONE &&
            !cd_chromosomes_check_length(cd_names_at(file->names, i),
                                         g_array_index(file->lengths, int64_t, i), file->name,
                                         cd_bin_genome_at(genome, place)->length, genome->source))
            return false;
    }
    return cd_bin_genome_settle(genome, input);
}

/* With no header to go by, a set is matched with the records through names that it gives itself. */
static void borrow_names(cd_bin_genome *genome, const cd_intervals *set, const char *source) {
    const cd_names *names = cd_intervals_chromosomes(set);
    g_autoptr(cd_chromosome_matcher) matcher = new_matcher(genome, source);
    for (size_t i = 0; i < cd_names_count(names); i++) {
        if (cd_chromosome_matcher_find(matcher, cd_names_at(names, i)) != CD_NONE) continue;
        size_t place = add_chromosome(genome, cd_names_at(names, i), 0);
        cd_bin_genome_at(genome, place)->provisional = true;
    }
    publish_names(genome, source);
}

static bool read_set(cd_bin_genome *genome, const char *path, bool borrow, cd_intervals **set) {
    if (!path) return true;
    *set = cd_intervals_read(path);
    if (!*set) return false;
    if (borrow) borrow_names(genome, *set, path);
    return cd_intervals_match(*set, genome->known);
}

bool cd_bin_genome_restrict(cd_bin_genome *genome) {
    bool nameless = genome->chromosomes->len == 0;
    if (!read_set(genome, genome->settings->regions, nameless, &genome->regions) ||
        !read_set(genome, genome->settings->blacklist, nameless, &genome->blacklist))
        return false;
    for (size_t i = 0; genome->regions && i < genome->chromosomes->len; i++) {
        size_t count;
        const cd_interval *regions = cd_intervals_on(genome->regions, i, &count);
        if (count > 0 && !cd_bin_genome_reach(genome, i, regions[count - 1].end)) return false;
    }
    return cd_bin_genome_check(genome);
}

static bool fail_too_many(const cd_bin_genome *genome) {
    return cd_fail("the genome has more than 2^32 bins of %" PRId64 " bases; give a larger --width",
                   genome->settings->width);
}

bool cd_bin_genome_reach(cd_bin_genome *genome, size_t chromosome, int64_t end) {
    cd_bin_chromosome *own = cd_bin_genome_at(genome, chromosome);
    int64_t width = genome->settings->width;
    if (own->length == 0 && end > own->bins * width) own->bins = (end + width - 1) / width;
    return own->bins <= CD_BIN_MOST_BINS || fail_too_many(genome);
}

bool cd_bin_genome_overlaps(const cd_bin_genome *genome, const cd_intervals *set, size_t chromosome,
                            int64_t first, int64_t count) {
    if (!set) return false;
    int64_t width = genome->settings->width, length = cd_bin_genome_at(genome, chromosome)->length;
    int64_t end = (first + count) * width;
    return cd_intervals_overlap(set, chromosome, first * width, length ? MIN(end, length) : end) >
           0;
}

bool cd_bin_genome_check(const cd_bin_genome *genome) {
    int64_t bins = 0;
    for (size_t i = 0; i < genome->chromosomes->len && bins <= CD_BIN_MOST_BINS; i++)
        bins += cd_bin_genome_at(genome, i)->bins;
    return bins <= CD_BIN_MOST_BINS || fail_too_many(genome);
}
