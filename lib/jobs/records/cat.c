#include "jobs/records/cat.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/genome/chromosomes.h"
#include "formats/text/file_names.h"

static void input_clear(cd_cat_input *input) {
    cd_header_free(input->header);
    g_clear_pointer(&input->samples, g_ptr_array_unref);
    g_free(input->chromosomes);
    cd_source_free(input->source);
}

static bool is_file(const char *path) {
    return strcmp(path, "-") != 0 && !g_str_has_prefix(path, "/dev/") &&
           g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool cd_cat_input_start(cd_cat_input *input) {
    if (input->source) {
        if (input->source->spool) cd_source_rewind(input->source);
        return true;
    }
    if (!(input->source = cd_source_open(input->path))) return false;
    return cd_header_equal(input->header, input->source->header) ||
           cd_fail("%s changed while it was read", input->path);
}

void cd_cat_put_missing(cd_block *block, const cd_header *header, size_t column) {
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
static void name_samples(cd_cat_input *input, const char *given, size_t position) {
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

static bool open_input(cd_cat_input *input, const char *operand, size_t position) {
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

static bool has_role(const cd_cat_input *input, cd_role role) {
    return cd_header_role(input->header, role) != CD_NONE;
}

static bool check_alike(const cd_cat_input *first, const cd_cat_input *input) {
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
        alike = alike && has_role(first, role) == has_role(input, role);
    return alike || cd_fail("%s and %s do not place their records by the same columns", first->path,
                            input->path);
}

/* Sequences that are no chromosomes, such as subjects or trials, match only by their very name. */
static bool add_chromosomes(cd_header *header, cd_cat_input *input) {
    const cd_header *own = input->header;
    size_t count = cd_names_count(own->chromosomes);
    const char *earlier = "the streams before it";
    bool genomic = has_role(input, CD_ROLE_START);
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

bool cd_cat(const cd_call *call, const cd_cat_settings *settings) {
    if (settings->stack && settings->fill) return cd_fail_usage("--fill does not go with --stack");
    g_autoptr(GArray) inputs = g_array_new(false, true, sizeof(cd_cat_input));
    g_array_set_clear_func(inputs, (GDestroyNotify)input_clear);
    g_array_set_size(inputs, (guint)call->operand_count);
    cd_cat_input *first = (void *)inputs->data;
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < inputs->len; i++) {
        cd_cat_input *input = first + i;
        if (!open_input(input, call->operands[i], i) || !check_alike(first, input) ||
            !add_chromosomes(header, input))
            return false;
        cd_header_take_history(header, input->header);
    }
    header->kind = first->header->kind;
    header->bin_width = first->header->bin_width;
    g_free(header->sequence_name);
    header->sequence_name = g_strdup(first->header->sequence_name);
    return settings->stack ? cd_cat_stack(call, inputs, header)
                           : cd_cat_append(call, inputs, header, settings->fill);
}
