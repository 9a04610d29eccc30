#include "formats/genome/pairs.h"

#include <inttypes.h>

#include "base/error.h"
#include "formats/genome/chromosomes.h"
#include "formats/tables/ids.h"

typedef struct {
    cd_source *first, *second;
    const size_t *partners;
    bool placed; /* both have coordinates */
    GArray *runs;
    cd_block *block;
} pairing;

size_t *cd_pairs_samples(cd_source *first, cd_source *second) {
    const cd_names *own = first->header->samples, *other = second->header->samples;
    g_autofree size_t *partners = g_new0(size_t, cd_names_count(own) + 1);
    for (size_t i = 0; cd_names_count(other) > 1 && i < cd_names_count(own); i++) {
        partners[i] = cd_names_find(other, cd_names_at(own, i));
        if (partners[i] == CD_NONE)
            return cd_fail_null("%s has several samples, and none named '%s' as in %s; "
                                "choose one with chromdom select",
                                second->name, cd_names_at(own, i), first->name);
    }
    return g_steal_pointer(&partners);
}

static void add_run(GArray *runs, const cd_sequence *sequence, size_t first, size_t second,
                    size_t count) {
    cd_pair_run *last = runs->len ? &g_array_index(runs, cd_pair_run, runs->len - 1) : NULL;
    if (last && first > sequence->first && last->first + last->count == first &&
        last->second + last->count == second) {
        last->count += count;
        return;
    }
    cd_pair_run run = {first, second, count, sequence->sample};
    g_array_append_val(runs, run);
}

/* For each record, the first of its sample that has the same key; g_free it. */
static size_t *find_earliest(const cd_source *table, char **keys) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t *earliest = g_new(size_t, table->count);
    for (size_t s = 0; s < table->sequence_count; s++) {
        const cd_sequence *sequence = &table->sequences[s];
        if (s > 0 && sequence->sample != sequence[-1].sample) g_hash_table_remove_all(seen);
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++) {
            size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(seen, keys[i]));
            if (!found) g_hash_table_insert(seen, keys[i], GSIZE_TO_POINTER(i + 1));
            earliest[i] = found ? found - 1 : i;
        }
    }
    return earliest;
}

/* Adds to each key that is missing or repeated its position or, given none, its turn. */
static void tell_apart(const cd_source *table, char **keys, const double *positions) {
    g_autofree size_t *earliest = find_earliest(table, keys);
    g_autofree size_t *uses = g_new0(size_t, table->count);
    g_autofree size_t *turns = g_new0(size_t, table->count);
    for (size_t i = 0; i < table->count; i++) uses[earliest[i]]++;
    for (size_t i = 0; i < table->count; i++) {
        if (uses[earliest[i]] == 1 && keys[i][0] != '\0') continue;
        g_autofree char *id = keys[i];
        double suffix = positions ? positions[i] : (double)turns[earliest[i]]++;
        keys[i] = g_strdup_printf("%s\t%.0f", id, suffix);
    }
}

/* Ids, made unique in each sample. */
static char **keys_of(cd_source *table) {
    g_autofree double *positions = cd_source_positions(table);
    char **keys = cd_ids_of(table, cd_header_role(table->header, CD_ROLE_ID));
    if (positions) tell_apart(table, keys, positions);
    tell_apart(table, keys, NULL);
    return keys;
}

static void pair_by_id(const pairing *job) {
    cd_source *first = job->first, *second = job->second;
    g_auto(GStrv) first_keys = keys_of(first);
    g_auto(GStrv) second_keys = keys_of(second);
    g_autoptr(GPtrArray) records =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (size_t i = 0; i < cd_names_count(second->header->samples); i++)
        g_ptr_array_add(records, g_hash_table_new(g_str_hash, g_str_equal));
    for (size_t s = 0; s < second->sequence_count; s++) {
        const cd_sequence *sequence = &second->sequences[s];
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            g_hash_table_insert(records->pdata[sequence->sample], second_keys[i],
                                GSIZE_TO_POINTER(i + 1));
    }
    for (size_t s = 0; s < first->sequence_count; s++) {
        const cd_sequence *sequence = &first->sequences[s];
        size_t partner = job->partners[sequence->sample];
        if (partner >= records->len) continue;
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++) {
            void *found = g_hash_table_lookup(records->pdata[partner], first_keys[i]);
            if (found) add_run(job->runs, sequence, i, GPOINTER_TO_SIZE(found) - 1, 1);
        }
    }
}

/* The caller frees the array. */
static double *positions_in(const cd_source *table, const cd_sequence *sequence, cd_block *block) {
    double *positions = g_new(double, sequence->count);
    for (size_t i = 0, done = 0; i < sequence->block_count; i++, done += block->count) {
        cd_source_block(table, sequence->first_block + i, block);
        cd_block_positions(block, table->header, positions + done);
    }
    return positions;
}

static bool pair_sequences(const pairing *job, const cd_sequence *own, const cd_sequence *other) {
    if (!job->placed) {
        cd_pair_run run = {own->first, other->first, own->count, own->sample};
        g_array_append_val(job->runs, run);
        return own->count == other->count ||
               cd_fail("%s and %s share neither ids nor coordinates, and a sequence has %zu "
                       "records in one but %zu in the other",
                       job->first->name, job->second->name, own->count, other->count);
    }
    g_autofree double *here = positions_in(job->first, own, job->block);
    g_autofree double *there = positions_in(job->second, other, job->block);
    for (size_t i = 0, j = 0; i < own->count && j < other->count;) {
        size_t equal = 0, most = MIN(own->count - i, other->count - j);
        while (equal < most && here[i + equal] == there[j + equal]) equal++;
        if (equal > 0) {
            add_run(job->runs, own, own->first + i, other->first + j, equal);
            i += equal;
            j += equal;
        } else if (here[i] < there[j]) {
            i++;
        } else {
            j++;
        }
    }
    return true;
}

static void *sequence_key(const cd_source *table, size_t sample, size_t chromosome) {
    return GSIZE_TO_POINTER(sample * cd_names_count(table->header->chromosomes) + chromosome);
}

static bool pair_by_place(const pairing *job, size_t **matches) {
    const cd_source *first = job->first, *second = job->second;
    if (!*matches)
        *matches = cd_chromosomes_match(first->header->chromosomes, first->name,
                                        second->header->chromosomes, second->name);
    if (!*matches) return false;
    g_autoptr(GHashTable) sequences = g_hash_table_new(NULL, NULL);
    for (size_t s = 0; s < second->sequence_count; s++) {
        const cd_sequence *other = &second->sequences[s];
        g_hash_table_insert(sequences, sequence_key(second, other->sample, other->chromosome),
                            (void *)other);
    }
    for (size_t s = 0; s < first->sequence_count; s++) {
        const cd_sequence *own = &first->sequences[s];
        size_t sample = job->partners[own->sample], chromosome = (*matches)[own->chromosome];
        if (sample == CD_NONE || chromosome == CD_NONE) continue;
        if (!cd_chromosomes_check_length(
                cd_names_at(first->header->chromosomes, own->chromosome),
                g_array_index(first->header->lengths, int64_t, own->chromosome), first->name,
                g_array_index(second->header->lengths, int64_t, chromosome), second->name))
            return false;
        const cd_sequence *other =
            g_hash_table_lookup(sequences, sequence_key(second, sample, chromosome));
        if (other && !pair_sequences(job, own, other)) return false;
    }
    return true;
}

static bool check_side(const cd_source *side) {
    if (side->count == 0) return cd_fail("%s holds no records", side->name);
    return side->header->kind != CD_KIND_SEGMENTS ||
           cd_fail("%s holds segments; give the genes or bins, from before chromdom segment",
                   side->name);
}

static bool check_widths(cd_source *first, cd_source *second) {
    int64_t own = first->header->bin_width, other = second->header->bin_width;
    if (own > 0 && other > 0 && own != other)
        return cd_fail("the bins are %" PRId64 " bases wide in %s but %" PRId64 " in %s", own,
                       first->name, other, second->name);
    const cd_header *unbinned = own == 0 ? first->header : second->header;
    return own == other || !cd_header_has(unbinned, CD_ROLE_STRAND) ||
           cd_fail("one of %s and %s holds bins, and the other genes", first->name, second->name);
}

bool cd_pairs_use_ids(cd_source *first, cd_source *second) {
    return cd_header_has(first->header, CD_ROLE_ID) && cd_header_has(second->header, CD_ROLE_ID);
}

GArray *cd_pairs_find(cd_source *first, cd_source *second, const size_t *partners,
                      size_t **matches) {
    if (!check_side(first) || !check_side(second) || !check_widths(first, second)) return NULL;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(cd_pair_run));
    g_autoptr(cd_block) block = cd_block_new();
    pairing job = {
        first,    second,
        partners, cd_header_has_positions(first->header) && cd_header_has_positions(second->header),
        runs,     block};
    bool named = cd_pairs_use_ids(first, second);
    if (named) pair_by_id(&job);
    if (runs->len == 0 && (job.placed || !named) && !pair_by_place(&job, matches)) return NULL;
    if (runs->len == 0)
        return cd_fail_null("%s and %s have no record in common", first->name, second->name);
    return g_steal_pointer(&runs);
}
