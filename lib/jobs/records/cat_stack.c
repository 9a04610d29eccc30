/* Samples side by side: each sample's columns join the same records, as in ChromHMM's stacked
 * models. A sample may lack a whole chromosome, but otherwise has exactly the others' records. */
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/records/cat.h"

/* One sample of one input, and how far its current sequence has been read. */
typedef struct {
    const cd_cat_input *input;
    size_t sample;
    size_t first_column;   /* of its own in the result */
    GHashTable *sequences; /* the result's chromosome to its cd_sequence */
    const cd_sequence *sequence;
    cd_block *block;
    size_t next_block, next_row;
} member;

static void member_clear(member *self) {
    g_hash_table_unref(self->sequences);
    cd_block_free(self->block);
}

static const char *name_of(const member *self) { return self->input->samples->pdata[self->sample]; }

/* The columns that say which record it is; all samples share them. */
static bool is_key(const cd_column *column) {
    return column->role >= CD_ROLE_START && column->role <= CD_ROLE_ID;
}

static bool add_members(GArray *members, cd_cat_input *input, size_t memory) {
    if (!cd_cat_input_start(input)) return false;
    input->source->compress = true;
    if (!cd_source_hold(input->source, memory)) return false;
    size_t first = members->len;
    for (size_t i = 0; i < input->samples->len; i++) {
        member added = {input, i, .sequences = g_hash_table_new(NULL, NULL),
                        .block = cd_block_new()};
        g_array_append_val(members, added);
    }
    for (size_t i = 0; i < input->source->sequence_count; i++) {
        const cd_sequence *sequence = &input->source->sequences[i];
        g_hash_table_insert(g_array_index(members, member, first + sequence->sample).sequences,
                            GSIZE_TO_POINTER(input->chromosomes[sequence->chromosome]),
                            (void *)sequence);
    }
    return true;
}

static bool add_keys(cd_header *header, const GArray *inputs) {
    const cd_cat_input *first = &g_array_index(inputs, cd_cat_input, 0);
    for (size_t k = 0; k < first->header->column_count; k++)
        if (is_key(&first->header->columns[k]))
            cd_header_put_like(header, &first->header->columns[k]);
    for (const cd_cat_input *input = first + 1; input < first + inputs->len; input++)
        for (cd_role role = CD_ROLE_START; role <= CD_ROLE_ID; role++) {
            size_t own = cd_header_role(input->header, role), shared = cd_header_role(header, role);
            if ((own == CD_NONE) != (shared == CD_NONE) ||
                (own != CD_NONE &&
                 input->header->columns[own].type != header->columns[shared].type))
                return cd_fail("%s and %s differ in their strand or id columns", first->path,
                               input->path);
        }
    return true;
}

/* Streams that each bring other columns, such as a mark apiece, keep their columns' names. */
static bool needs_prefixes(const member *members, size_t count) {
    g_autoptr(cd_names) names = cd_names_new();
    for (const member *each = members; each < members + count; each++) {
        const cd_header *own = each->input->header;
        for (size_t k = 0; k < own->column_count; k++) {
            size_t next = cd_names_count(names);
            if (is_key(&own->columns[k])) continue;
            if (each->input->renamed || cd_names_add(names, own->columns[k].name) != next)
                return true;
        }
    }
    return false;
}

static bool add_column(cd_header *header, const member *owner, const cd_column *own,
                       const char *prefix) {
    g_autofree char *name = g_strconcat(prefix, own->name, NULL);
    if (cd_header_find(header, name) != CD_NONE)
        return cd_fail("two columns would be named %s; rename a sample, as in NAME=%s", name,
                       owner->input->path);
    cd_role role = *prefix && cd_role_is_unique(own->role) ? CD_ROLE_OTHER : own->role;
    size_t index = cd_header_put_as(header, own, name, role);
    cd_column *column = &header->columns[index];
    for (size_t k = 0; k < own->per_sample.count; k++) {
        const cd_array *list = own->per_sample.at[k];
        cd_arrays_put(&column->per_sample,
                      cd_array_of_list(list->name, 1, list->values + owner->sample));
    }
    g_autofree char *control = g_strconcat(prefix, own->attributes.control, NULL);
    if (own->attributes.control) column->attributes.control = g_intern_string(control);
    return true;
}

static bool add_columns(cd_header *header, member *members, size_t count) {
    bool prefixed = needs_prefixes(members, count);
    for (member *each = members; each < members + count; each++) {
        const cd_header *own = each->input->header;
        g_autofree char *prefix = prefixed ? g_strconcat(name_of(each), "_", NULL) : g_strdup("");
        each->first_column = header->column_count;
        for (size_t k = 0; k < own->column_count; k++)
            if (!is_key(&own->columns[k]) && !add_column(header, each, &own->columns[k], prefix))
                return false;
    }
    return true;
}

/* The one sample of the result keeps what the design says of all of them alike. */
static void add_design(cd_header *header, const member *members, size_t count) {
    const GArray *design = members->input->header->design;
    for (guint f = 0; f < design->len; f++) {
        const char *factor = g_array_index(design, cd_factor, f).name;
        const char *level = cd_header_level(members->input->header, factor, members->sample);
        bool shared = true;
        for (const member *each = members; each < members + count; each++)
            shared &= cd_header_level(each->input->header, factor, each->sample) == level;
        if (shared) cd_header_set_level(header, factor, 0, level);
    }
}

typedef struct {
    const cd_header *header;
    member *members, *end;
    size_t key_count; /* they come first in the result */
    cd_block *result, *keys;
    size_t lacking; /* sequences */
} stacking;

static void put_rows(cd_block *to, size_t column, const member *from, size_t own) {
    uint32_t rows[CD_BLOCK_RECORDS];
    bool whole = to->count == from->block->count;
    for (size_t i = 0; !whole && i < to->count; i++) rows[i] = (uint32_t)(from->next_row + i);
    cd_block_put_from(to, column, from->block, own, whole ? NULL : rows);
}

static void put_keys(const stacking *self, cd_block *to, const member *from) {
    for (size_t k = 0; k < self->key_count; k++)
        put_rows(to, k, from, cd_header_role(from->input->header, self->header->columns[k].role));
}

static bool same_values(const stacking *self, size_t column) {
    size_t count = self->result->count;
    if (self->header->columns[column].type != CD_TEXT)
        return memcmp(cd_block_numbers(self->result, column), cd_block_numbers(self->keys, column),
                      count * sizeof(double)) == 0; // NOLINT(bugprone-suspicious-memory-comparison)
    const char *const *first = cd_block_texts(self->result, column);
    const char *const *second = cd_block_texts(self->keys, column);
    for (size_t i = 0; i < count; i++)
        if (strcmp(first[i], second[i]) != 0) return false;
    return true;
}

static bool fail_differing(const stacking *self, const member *leader, const member *other) {
    const char *chromosome = cd_names_at(self->header->chromosomes,
                                         leader->input->chromosomes[leader->sequence->chromosome]);
    return cd_fail("%s and %s do not have the same records%s%s, so they cannot be stacked",
                   name_of(leader), name_of(other), *chromosome ? " on " : "", chromosome);
}

static bool put_member(const stacking *self, const member *leader, const member *each) {
    const cd_header *own = each->input->header;
    for (size_t k = 0, column = each->first_column; k < own->column_count; k++) {
        if (is_key(&own->columns[k])) continue;
        if (each->sequence)
            put_rows(self->result, column++, each, k);
        else
            cd_cat_put_missing(self->result, self->header, column++);
    }
    if (!each->sequence || each == leader) return true;
    cd_block_reset(self->keys, 0, 0, self->result->count);
    put_keys(self, self->keys, each);
    for (size_t k = 0; k < self->key_count; k++)
        if (!same_values(self, k)) return fail_differing(self, leader, each);
    return true;
}

/* Streams may cut a sequence into blocks differently; returns the records that all have ready. */
static size_t advance(const stacking *self, size_t taken) {
    size_t ready = CD_BLOCK_RECORDS;
    for (member *each = self->members; each < self->end; each++) {
        if (!each->sequence) continue;
        each->next_row += taken;
        if (taken == 0 || each->next_row == each->block->count) {
            cd_source_block(each->input->source, each->next_block++, each->block);
            each->next_row = 0;
        }
        ready = MIN(ready, each->block->count - each->next_row);
    }
    return ready;
}

static bool write_chromosome(stacking *self, size_t chromosome, cd_writer *writer) {
    const member *leader = NULL;
    size_t lacking = 0;
    for (member *each = self->members; each < self->end; each++) {
        each->sequence = g_hash_table_lookup(each->sequences, GSIZE_TO_POINTER(chromosome));
        lacking += !each->sequence;
        if (!each->sequence) continue;
        if (!leader) leader = each;
        if (each->sequence->count != leader->sequence->count)
            return fail_differing(self, leader, each);
        each->next_block = each->sequence->first_block;
    }
    if (!leader) return true;
    self->lacking += lacking;
    for (size_t done = 0, count = 0; done < leader->sequence->count; done += count) {
        count = advance(self, count);
        cd_block_reset(self->result, 0, chromosome, count);
        put_keys(self, self->result, leader);
        for (const member *each = self->members; each < self->end; each++)
            if (!put_member(self, leader, each)) return false;
        if (!cd_writer_put(writer, self->result)) return false;
    }
    return true;
}

bool cd_cat_stack(const cd_call *call, GArray *inputs, cd_header *header) {
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(member));
    g_array_set_clear_func(members, (GDestroyNotify)member_clear);
    if (!add_keys(header, inputs)) return false;
    for (size_t i = 0; i < inputs->len; i++)
        if (!add_members(members, &g_array_index(inputs, cd_cat_input, i),
                         CD_SOURCE_MEMORY / inputs->len))
            return false;
    g_autoptr(cd_block) result = cd_block_new();
    g_autoptr(cd_block) keys = cd_block_new();
    member *first = (void *)members->data;
    stacking self = {header, first, first + members->len, header->column_count, result, keys, 0};
    cd_names_add(header->samples, "");
    if (members->len) add_design(header, first, members->len);
    g_autoptr(cd_writer) writer =
        add_columns(header, first, members->len) ? cd_writer_open(call, header) : NULL;
    if (!writer) return false;
    for (size_t i = 0; i < cd_names_count(header->chromosomes); i++)
        if (!write_chromosome(&self, i, writer)) return false;
    if (self.lacking > 0)
        cd_say("%zu times a sample lacks a whole sequence, where its values are missing",
               self.lacking);
    return cd_writer_finish(writer);
}
