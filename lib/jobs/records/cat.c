#include "jobs/records/cat.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/chromosomes.h"
#include "formats/signal/design.h"
#include "formats/text/file_names.h"
#include "stream/library_sizes.h"
#include "stream/source.h"

typedef struct {
    const char *path;
    cd_header *header;
    GPtrArray *samples;  /* their names in the result */
    bool renamed;        /* by NAME= */
    size_t *chromosomes; /* their indices in the result */
    cd_source *source;   /* NULL for a file that is closed, since there may be thousands */
    /* Unless the samples are stacked: */
    size_t first_sample; /* in the result */
    size_t *columns;     /* for each of the result's, its own or CD_NONE */
} cat_input;

typedef struct {
    cd_header *header; /* of the result */
    cat_input *inputs, *end;
    size_t memory; /* for each input that is held */
} cat_job;

static void cat_job_clear(cat_job *job) {
    for (cat_input *input = job->inputs; input < job->end; input++) {
        cd_header_free(input->header);
        g_clear_pointer(&input->samples, g_ptr_array_unref);
        g_free(input->chromosomes);
        g_free(input->columns);
        cd_source_free(input->source);
    }
    g_free(job->inputs);
    cd_header_free(job->header);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cat_job, cat_job_clear)

static bool is_file(const char *path) {
    return !cd_path_is_standard(path) && !g_str_has_prefix(path, "/dev/") &&
           g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static bool reopen(cat_input *input) {
    if (input->source) return true;
    if (!(input->source = cd_source_open(input->path))) return false;
    return cd_header_equal(input->header, input->source->header) ||
           cd_fail("%s changed while it was read", input->path);
}

static bool hold(const cat_job *job, cat_input *input) {
    if (!reopen(input)) return false;
    input->source->compress = true;
    return cd_source_hold(input->source, job->memory);
}

static void put_missing(cd_block *block, const cd_header *header, size_t column) {
    static const uint16_t codes[CD_BLOCK_RECORDS];
    if (header->columns[column].type == CD_TEXT) {
        cd_block_put_levels(block, column, (const char *[]){""}, 1, codes);
        return;
    }
    double *values = cd_block_put_numbers(block, column);
    for (size_t i = 0; i < block->count; i++) values[i] = NAN;
}

static char *name_by_file(const char *path, size_t position) {
    return is_file(path) ? cd_file_title(path) : g_strdup_printf("sample%zu", position + 1);
}

/* NAME replaces the name of a lone sample, and goes in front of several. */
static void name_samples(cat_input *input, const char *given, size_t position) {
    size_t count = cd_names_count(input->header->samples);
    input->samples = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        const char *own = cd_names_at(input->header->samples, i);
        g_ptr_array_add(input->samples, given && count > 1 ? g_strconcat(given, "_", own, NULL)
                                        : given            ? g_strdup(given)
                                        : *own             ? g_strdup(own)
                                                           : name_by_file(input->path, position));
    }
}

static bool open_input(cat_input *input, const char *operand, size_t position) {
    if (*operand == '=') return cd_fail_usage("expected NAME=STREAM, not '%s'", operand);
    g_autofree char *name = NULL;
    input->path = cd_file_split_name(operand, &name);
    input->renamed = name != NULL;
    if (!(input->source = cd_source_open(input->path))) return false;
    input->header = cd_header_copy(input->source->header);
    if (is_file(input->path)) g_clear_pointer(&input->source, cd_source_free);
    name_samples(input, name, position);
    return true;
}

static bool check_alike(const cat_input *first, const cat_input *input) {
    static const char *const kinds[] = {"genes or other rows", "bins", "segments"};
    const cd_header *a = first->header, *b = input->header;
    if (a->kind != b->kind)
        return cd_fail("%s has %s, and %s has %s", first->path, kinds[a->kind], input->path,
                       kinds[b->kind]);
    if (a->bin_width != b->bin_width)
        return cd_fail("%s has bins of %" PRId64 " bases, and %s of %" PRId64, first->path,
                       a->bin_width, input->path, b->bin_width);
    bool alike = !a->sequence_name == !b->sequence_name;
    for (cd_role role = CD_ROLE_START; role <= CD_ROLE_TSS; role++)
        alike = alike && cd_header_has(a, role) == cd_header_has(b, role);
    return alike || cd_fail("%s and %s do not place their records by the same columns", first->path,
                            input->path);
}

/* Sequences that are no chromosomes, such as subjects or trials, match only by their very name. */
static bool add_chromosomes(cd_header *header, cat_input *input) {
    const cd_header *own = input->header;
    size_t count = cd_names_count(own->chromosomes);
    const char *earlier = "the streams before it";
    bool genomic = cd_header_has(own, CD_ROLE_START);
    g_autofree size_t *matches =
        genomic ? cd_chromosomes_match(own->chromosomes, input->path, header->chromosomes, earlier)
                : NULL;
    if (genomic && !matches) return false;
    input->chromosomes = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = cd_names_at(own->chromosomes, i);
        int64_t length = g_array_index(own->lengths, int64_t, i);
        size_t known = matches ? matches[i] : cd_names_find(header->chromosomes, name);
        if (known != CD_NONE) {
            if (!cd_chromosomes_check_length(name, length, input->path,
                                             g_array_index(header->lengths, int64_t, known),
                                             earlier))
                return false;
            name = cd_names_at(header->chromosomes, known);
        }
        input->chromosomes[i] = cd_header_add_chromosome(header, name, length);
    }
    return true;
}

/* --- Samples one after another. --- */

/* Adds up, by sample and then by column, the `wanting` columns that may be counts. A file is read
 * twice for this, and a pipe is held. */
static bool add_totals(const cat_job *job, cat_input *input, const bool *wanting,
                       cd_count_total *totals) {
    size_t width = job->header->column_count, count = 0;
    g_autofree size_t *needed = g_new(size_t, width);
    for (size_t k = 0; k < width; k++)
        if (wanting[k] && input->columns[k] != CD_NONE &&
            cd_column_may_be_counts(&job->header->columns[k]))
            needed[count++] = k;
    if (count == 0) return true;
    if (!(input->source ? hold(job, input) : reopen(input))) return false;
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(input->source, block)) == CD_READ_OK)
        for (const size_t *k = needed; k < needed + count; k++)
            cd_count_total_add(&totals[(input->first_sample + block->sample) * width + *k],
                               cd_block_numbers(block, input->columns[*k]), block->count);
    if (input->source->held)
        cd_source_rewind(input->source);
    else
        g_clear_pointer(&input->source, cd_source_free);
    return read == CD_READ_END;
}

/* Gives the header, which has all the samples by now, what the streams know of them. A column's
 * library sizes are each stream's own or, where those are wanting, come from its totals. */
static bool merge_samples(const cat_job *job) {
    cd_header *header = job->header;
    size_t width = header->column_count, cells = width * cd_names_count(header->samples);
    g_autofree bool *wanting = g_new0(bool, width);
    g_autofree cd_count_total *totals = g_new0(cd_count_total, cells + width);
    for (const cat_input *input = job->inputs; input < job->end; input++)
        for (size_t k = 0; k < width; k++)
            wanting[k] |= input->columns[k] != CD_NONE &&
                          !cd_column_library_sizes(&input->header->columns[input->columns[k]]);
    for (cat_input *input = job->inputs; input < job->end; input++)
        if (!add_totals(job, input, wanting, totals)) return false;
    for (size_t k = 0; k < width; k++)
        if (wanting[k] && cd_column_may_be_counts(&header->columns[k]))
            wanting[k] = !cd_library_sizes_put(header, k, totals + k, width);
    /* The streams' own sizes replace those from the totals. */
    for (const cat_input *input = job->inputs; input < job->end; input++)
        cd_header_take_samples(header, input->first_sample, input->header);
    for (size_t k = 0; k < width; k++) {
        if (!wanting[k] || !cd_column_library_sizes(&header->columns[k])) continue;
        cd_warn("only some streams know the library size of %s, so it is dropped",
                header->columns[k].name);
        cd_arrays_remove(&header->columns[k].per_sample, CD_LIBRARY_SIZE);
    }
    return true;
}

static bool add_samples(cd_header *header, cat_input *input) {
    input->first_sample = cd_names_count(header->samples);
    for (size_t i = 0; i < input->samples->len; i++) {
        const char *name = input->samples->pdata[i];
        if (cd_names_add(header->samples, name) != input->first_sample + i)
            return cd_fail("two samples are named '%s'; rename one, as in NAME=%s", name,
                           input->path);
    }
    return true;
}

static bool add_column(cd_header *header, const cd_column *own, const char *path) {
    size_t index = cd_header_find(header, own->name);
    size_t holder = cd_role_is_unique(own->role) ? cd_header_role(header, own->role) : index;
    bool clash = index == CD_NONE
                     ? holder != CD_NONE
                     : holder != index || (cd_role_is_unique(header->columns[index].role) &&
                                           header->columns[index].role != own->role);
    if (clash)
        return cd_fail("%s and the streams before it disagree on what the column %s is for", path,
                       own->name);
    if (index == CD_NONE) {
        index = cd_header_put_like(header, own);
        cd_arrays_clear(&header->columns[index].per_sample); /* until all samples are there */
        return true;
    }
    cd_column *column = &header->columns[index];
    if ((column->type == CD_TEXT) != (own->type == CD_TEXT))
        return cd_fail("%s holds %s in %s, but not in the streams before it", own->name,
                       own->type == CD_TEXT ? "text" : "numbers", path);
    if (own->type == CD_REAL) column->type = CD_REAL;
    /* An attribute holds for all samples, so it stays only where the streams agree. */
    cd_attributes_intersect(&column->attributes, &own->attributes);
    return true;
}

/* A stream that has no control for the mark, and lacks the others' column, does not disagree. */
static void merge_controls(const cat_job *job, size_t column) {
    const char *control = NULL;
    for (const cat_input *input = job->inputs; !control && input < job->end; input++)
        if (input->columns[column] != CD_NONE)
            control = input->header->columns[input->columns[column]].attributes.control;
    for (const cat_input *input = job->inputs; control && input < job->end; input++) {
        if (input->columns[column] == CD_NONE) continue;
        const char *own = input->header->columns[input->columns[column]].attributes.control;
        if (own == control || (!own && cd_header_find(input->header, control) == CD_NONE)) continue;
        cd_warn("the streams give %s different controls, so it now has none",
                job->header->columns[column].name);
        control = NULL;
    }
    job->header->columns[column].attributes.control = control;
}

static bool find_columns(const cd_header *header, cat_input *input, bool fill) {
    input->columns = g_new(size_t, header->column_count);
    for (size_t k = 0; k < header->column_count; k++) {
        input->columns[k] = cd_header_find(input->header, header->columns[k].name);
        if (input->columns[k] == CD_NONE && !fill)
            return cd_fail("%s lacks the column %s; choose columns with select -c, or give --fill",
                           input->path, header->columns[k].name);
    }
    return true;
}

static void merge_models(const cat_job *job) {
    cd_stored_model *model = job->inputs->header->model;
    bool same = true;
    for (const cat_input *input = job->inputs; input < job->end; input++)
        same = same && cd_stored_model_equal(model, input->header->model);
    size_t state = cd_header_role(job->header, CD_ROLE_STATE);
    if (same) {
        cd_header_set_model(job->header, model);
    } else if (state == CD_NONE) {
        cd_say("the streams do not share a model, so none is passed on");
    } else {
        cd_warn("the streams do not share a model, so their states may not mean the same");
        const char **derived = &job->header->columns[state].attributes.derived;
        if (*derived) *derived = g_intern_string(CD_MIXED_MODELS);
    }
}

static bool write_input(cd_writer *writer, const cd_header *header, cat_input *input) {
    if (!reopen(input)) return false;
    g_autoptr(cd_source) source = g_steal_pointer(&input->source);
    g_autoptr(cd_block) block = cd_block_new(), result = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        cd_block_reset(result, input->first_sample + block->sample,
                       input->chromosomes[block->chromosome], block->count);
        for (size_t k = 0; k < header->column_count; k++) {
            if (input->columns[k] == CD_NONE)
                put_missing(result, header, k);
            else
                cd_block_put_from(result, k, block, input->columns[k], NULL);
        }
        if (!cd_writer_put(writer, result)) return false;
    }
    return read == CD_READ_END;
}

static bool is_background(const cd_column *column) {
    return g_strcmp0(column->attributes.derived, CD_BACKGROUND) == 0;
}

/* A background that only some streams have is left out, since a missing one means no data. */
static bool append(const cd_call *call, const cat_job *job, const cd_cat_settings *settings) {
    bool measured = true;
    for (const cat_input *input = job->inputs; input < job->end; input++)
        measured &= cd_header_background(input->header) != CD_NONE;
    for (cat_input *input = job->inputs; input < job->end; input++) {
        if (!add_samples(job->header, input)) return false;
        for (size_t k = 0; k < input->header->column_count; k++) {
            const cd_column *own = &input->header->columns[k];
            if ((measured || !is_background(own)) && !add_column(job->header, own, input->path))
                return false;
        }
    }
    for (cat_input *input = job->inputs; input < job->end; input++)
        if (!find_columns(job->header, input, settings->fill)) return false;
    for (size_t k = 0; k < job->header->column_count; k++) merge_controls(job, k);
    merge_models(job);
    if (!merge_samples(job)) return false;
    if (settings->design && !cd_design_read(settings->design, job->header)) return false;
    if (!measured) cd_header_forget_libraries(job->header);
    g_autoptr(cd_writer) writer = cd_writer_open(call, job->header);
    if (!writer) return false;
    for (cat_input *input = job->inputs; input < job->end; input++)
        if (!write_input(writer, job->header, input)) return false;
    return cd_writer_finish(writer);
}

/* --- Samples side by side, as in ChromHMM's stacked models: each one's columns join the same
 * records. A sample may lack a whole chromosome, but otherwise has exactly the others' records. */

/* One sample of one input, and how far its current sequence has been read. */
typedef struct {
    const cat_input *input;
    size_t sample;
    size_t first_column;   /* of its own in the result */
    GHashTable *sequences; /* the result's chromosome to its cd_sequence */
    const cd_sequence *sequence;
    cd_block *block;
    size_t next_block, next_row;
} member;

typedef struct {
    cd_header *header;
    member *members, *end;
    size_t key_count; /* they come first in the result */
    cd_block *result, *keys;
    size_t lacking; /* sequences */
} stacking;

static void member_clear(member *self) {
    g_hash_table_unref(self->sequences);
    cd_block_free(self->block);
}

static const char *name_of(const member *self) { return self->input->samples->pdata[self->sample]; }

/* The columns that say which record it is; all samples share them. */
static bool is_key(const cd_column *column) {
    return column->role >= CD_ROLE_START && column->role <= CD_ROLE_ID;
}

/* A background holds for one sample's marks, and not for those of the stack. */
static bool is_stacked(const cd_column *column) {
    return !is_key(column) && !is_background(column);
}

static void add_members(GArray *members, const cat_input *input) {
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
}

static bool add_keys(const cat_job *job) {
    cd_header *header = job->header;
    const cat_input *first = job->inputs;
    for (size_t k = 0; k < first->header->column_count; k++)
        if (is_key(&first->header->columns[k]))
            cd_header_put_like(header, &first->header->columns[k]);
    for (const cat_input *input = first + 1; input < job->end; input++)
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
static bool needs_prefixes(const stacking *self) {
    g_autoptr(cd_names) names = cd_names_new();
    for (const member *each = self->members; each < self->end; each++) {
        const cd_header *own = each->input->header;
        for (size_t k = 0; k < own->column_count; k++) {
            size_t next = cd_names_count(names);
            if (!is_stacked(&own->columns[k])) continue;
            if (each->input->renamed || cd_names_add(names, own->columns[k].name) != next)
                return true;
        }
    }
    return false;
}

static bool add_member_column(cd_header *header, const member *owner, const cd_column *own,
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

static bool add_member_columns(const stacking *self) {
    cd_header *header = self->header;
    bool prefixed = needs_prefixes(self);
    for (member *each = self->members; each < self->end; each++) {
        const cd_header *own = each->input->header;
        g_autofree char *prefix = prefixed ? g_strconcat(name_of(each), "_", NULL) : g_strdup("");
        each->first_column = header->column_count;
        for (size_t k = 0; k < own->column_count; k++)
            if (is_stacked(&own->columns[k]) &&
                !add_member_column(header, each, &own->columns[k], prefix))
                return false;
    }
    cd_header_forget_libraries(header);
    return true;
}

/* The one sample of the result keeps what the design says of all of them alike. */
static void add_design(const stacking *self) {
    const member *first = self->members;
    const GArray *design = first->input->header->design;
    for (guint f = 0; f < design->len; f++) {
        const char *factor = g_array_index(design, cd_factor, f).name;
        const char *level = cd_header_level(first->input->header, factor, first->sample);
        bool shared = true;
        for (const member *each = self->members; each < self->end; each++)
            shared &= cd_header_level(each->input->header, factor, each->sample) == level;
        if (shared) cd_header_set_level(self->header, factor, 0, level);
    }
}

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
        if (!is_stacked(&own->columns[k])) continue;
        if (each->sequence)
            put_rows(self->result, column++, each, k);
        else
            put_missing(self->result, self->header, column++);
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

static bool stack(const cd_call *call, const cat_job *job) {
    cd_header *header = job->header;
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(member));
    g_array_set_clear_func(members, (GDestroyNotify)member_clear);
    if (!add_keys(job)) return false;
    for (cat_input *input = job->inputs; input < job->end; input++) {
        if (!hold(job, input)) return false;
        add_members(members, input);
    }
    g_autoptr(cd_block) result = cd_block_new(), keys = cd_block_new();
    member *first = (void *)members->data;
    stacking self = {header, first, first + members->len, header->column_count, result, keys, 0};
    cd_names_add(header->samples, "");
    if (members->len) add_design(&self);
    g_autoptr(cd_writer) writer = add_member_columns(&self) ? cd_writer_open(call, header) : NULL;
    if (!writer) return false;
    for (size_t i = 0; i < cd_names_count(header->chromosomes); i++)
        if (!write_chromosome(&self, i, writer)) return false;
    if (self.lacking > 0)
        cd_say("%zu times a sample lacks a whole sequence, where its values are missing",
               self.lacking);
    return cd_writer_finish(writer);
}

bool cd_cat(const cd_call *call, const cd_cat_settings *settings) {
    if (settings->stack && settings->fill) return cd_fail_usage("--fill does not go with --stack");
    if (settings->stack && settings->design)
        return cd_fail_usage("--design does not go with --stack, which makes one sample of all");
    size_t count = call->operand_count;
    cd_header *header = cd_header_new(CD_KIND_ROWS);
    cat_input *inputs = g_new0(cat_input, count);
    g_auto(cat_job) job = {header, inputs, inputs + count, CD_SOURCE_MEMORY / count};
    for (size_t i = 0; i < count; i++) {
        if (!open_input(&inputs[i], call->operands[i], i) || !check_alike(inputs, &inputs[i]) ||
            !add_chromosomes(header, &inputs[i]))
            return false;
        cd_header_take_history(header, inputs[i].header);
    }
    header->kind = inputs->header->kind;
    header->bin_width = inputs->header->bin_width;
    g_free(header->sequence_name);
    header->sequence_name = g_strdup(inputs->header->sequence_name);
    return settings->stack ? stack(call, &job) : append(call, &job, settings);
}
