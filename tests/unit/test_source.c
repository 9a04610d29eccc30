/* However a stream is held, it gives back the records that were written. Every cell is a function
 * of its column and its record's number, so the expected values need no stream. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <glib/gstdio.h>
#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"
#include "stream/source.h"

enum { START, END, COUNTS, NOISE, SPARSE, LEVEL, NAME, COLUMNS };
enum { SAMPLES = 4, CHROMOSOMES = 3, CASES = 40 };

static double number_at(size_t column, size_t record) {
    cd_random random = cd_random_stream(column, record);
    double u = cd_random_uniform(&random);
    switch (column) {
    case START: return 10.0 * (double)record;
    case END: return 10.0 * (double)record + 10;
    case COUNTS: return floor(u * u * 6);
    case NOISE: return u;
    default: return u < 0.9 ? NAN : floor(u * 1e5);
    }
}

static char *text_at(size_t column, size_t record) {
    return g_strdup_printf("text%zu", column == LEVEL ? record / 100 % 3 : record);
}

static cd_header *make_header(void) {
    cd_header *header = cd_header_new(CD_KIND_ROWS);
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    cd_header_put(header, "counts", CD_INTEGER, CD_ROLE_SIGNAL);
    cd_header_put(header, "noise", CD_REAL, CD_ROLE_SIGNAL);
    cd_header_put(header, "sparse", CD_INTEGER, CD_ROLE_OTHER);
    cd_header_put(header, "level", CD_TEXT, CD_ROLE_OTHER);
    cd_header_put(header, "name", CD_TEXT, CD_ROLE_OTHER);
    const char *names[] = {"a", "b", "c", "d"};
    for (size_t i = 0; i < SAMPLES; i++) cd_names_add(header->samples, names[i]);
    for (size_t i = 0; i < CHROMOSOMES; i++) cd_header_add_chromosome(header, names[i], 0);
    return header;
}

static void fill_block(cd_block *block, size_t first) {
    for (size_t column = 0; column < LEVEL; column++) {
        double *values = cd_block_put_numbers(block, column);
        for (size_t i = 0; i < block->count; i++) values[i] = number_at(column, first + i);
    }
    for (size_t column = LEVEL; column < COLUMNS; column++) {
        g_auto(GStrv) texts = g_new0(char *, block->count + 1);
        for (size_t i = 0; i < block->count; i++) texts[i] = text_at(column, first + i);
        cd_block_put_texts(block, column, (const char *const *)texts);
    }
}

typedef struct {
    char *path;
    size_t count, sequence_count;
    cd_sequence sequences[SAMPLES * CHROMOSOMES];
} written;

static void written_clear(written *stream) {
    g_unlink(stream->path);
    g_free(stream->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(written, written_clear)

/* Some samples and some sequences have no records. */
static written write_stream(cd_random *random, size_t largest_block) {
    written stream = {0};
    g_close(g_file_open_tmp(NULL, &stream.path, NULL), NULL);
    g_autoptr(cd_header) header = make_header();
    g_autoptr(cd_writer) writer = cd_writer_open(&(cd_call){.output = stream.path}, header);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        if (cd_random_below(random, 4) == 0) continue;
        for (size_t chromosome = 0; chromosome < CHROMOSOMES; chromosome++) {
            size_t first = stream.count, blocks = cd_random_below(random, 4);
            for (size_t i = 0; i < blocks; i++, stream.count += block->count) {
                cd_block_reset(block, sample, chromosome,
                               1 + cd_random_below(random, largest_block));
                fill_block(block, stream.count);
                cr_assert(cd_writer_put(writer, block));
            }
            if (blocks)
                stream.sequences[stream.sequence_count++] = (cd_sequence){
                    sample, chromosome, first, stream.count - first, .block_count = blocks};
        }
    }
    cr_assert(cd_writer_finish(writer));
    return stream;
}

static bool are_right(size_t column, const void *cells, size_t first, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (column >= LEVEL) {
            g_autofree char *text = text_at(column, first + i);
            if (strcmp(((const char *const *)cells)[i], text) != 0) return false;
        } else {
            double got = ((const double *)cells)[i], expected = number_at(column, first + i);
            if (got != expected && !(isnan(got) && isnan(expected))) return false;
        }
    }
    return true;
}

static bool is_right_block(cd_block *block, const bool *kept, size_t first) {
    for (size_t column = 0; column < COLUMNS; column++) {
        if (kept && !kept[column]) continue;
        const void *cells = column >= LEVEL ? (const void *)cd_block_texts(block, column)
                                            : cd_block_numbers(block, column);
        if (!are_right(column, cells, first, block->count)) return false;
    }
    return true;
}

static bool see_all_columns(cd_block *block, void *context) {
    size_t *seen = context;
    cr_assert(is_right_block(block, NULL, *seen));
    *seen += block->count;
    return true;
}

/* The source must hold the sequences from `expected` on. */
static void check_held(cd_source *source, const bool *kept, const cd_sequence *expected) {
    size_t base = expected->first, record = base;
    g_autoptr(cd_block) block = cd_block_new();
    for (; cd_source_next(source, block) == CD_READ_OK; record += block->count) {
        const cd_sequence *own = &expected[source->sequence];
        cr_assert(block->sample == own->sample && block->chromosome == own->chromosome);
        cr_assert_eq(own->first + source->offset, record);
        cr_assert(is_right_block(block, kept, record));
    }
    cr_assert_eq(record, base + source->count);
    for (size_t s = source->sequence_count; s-- > 0;) {
        const cd_sequence *own = &source->sequences[s];
        cr_assert(own->first == expected[s].first - base && own->count == expected[s].count);
        cr_assert_eq(own->block_count, expected[s].block_count);
        cr_assert(cd_source_block(source, own->first_block, block));
        cr_assert(is_right_block(block, kept, expected[s].first));
        g_autofree double *ends = g_new(double, own->count);
        cd_source_gather(source, END, s, 1, ends);
        cr_assert(are_right(END, ends, expected[s].first, own->count));
    }
    cr_assert_not(cd_source_block(source, source->block_count, block));
    const void *cells[COLUMNS] = {0};
    for (size_t column = 0; column < COLUMNS; column++)
        if (kept[column])
            cells[column] = column >= LEVEL ? (const void *)cd_source_texts(source, column)
                                            : cd_source_numbers(source, column);
    for (size_t column = 0; column < COLUMNS; column++)
        cr_assert(!kept[column] || are_right(column, cells[column], base, source->count));
    g_autofree double *positions = cd_source_positions(source);
    cr_assert(are_right(START, positions, base, source->count));
}

static size_t draw_budget(cd_random *random) {
    return cd_random_below(random, 4) ? cd_random_below(random, 3) * 20000 : SIZE_MAX;
}

Test(source, any_budget_and_choice_of_columns_and_samples_gives_the_same_records) {
    for (size_t seed = 0; seed < CASES; seed++) {
        cd_random random = cd_random_stream(1, seed);
        g_auto(written) stream = write_stream(&random, seed % 8 ? 600 : CD_BLOCK_RECORDS);
        g_autoptr(cd_source) source = cd_source_open(stream.path);
        source->compress = cd_random_below(&random, 2);
        bool choosing = cd_random_below(&random, 3), kept[COLUMNS] = {true, true};
        for (size_t column = COUNTS; column < COLUMNS; column++) {
            kept[column] = !choosing || cd_random_below(&random, 2);
            if (choosing) cd_source_keep(source, (size_t[]){kept[column] ? column : CD_NONE}, 1);
        }
        size_t seen = 0, sequence = 0;
        cd_source_watch(source, see_all_columns, &seen);
        for (size_t turns = cd_random_below(&random, SAMPLES + 2); turns > 0; turns--) {
            source->least_held = cd_random_below(&random, 2) * 2000;
            cd_read read = cd_source_hold_sample(source, draw_budget(&random));
            cr_assert_eq(read, sequence < stream.sequence_count ? CD_READ_OK : CD_READ_END);
            if (read == CD_READ_END) break;
            const cd_sequence *first = &stream.sequences[sequence];
            size_t count = 1;
            for (sequence++; sequence < stream.sequence_count; count++, sequence++)
                if (first[count].sample != first[count - 1].sample &&
                    first[count].first - first->first >= source->least_held)
                    break;
            cr_assert_eq(source->sequence_count, count);
            check_held(source, kept, first);
        }
        cr_assert(cd_source_hold(source, draw_budget(&random)));
        cr_assert_eq(sequence + source->sequence_count, stream.sequence_count);
        if (source->count) check_held(source, kept, &stream.sequences[sequence]);
        cr_assert_eq(seen, stream.count);
    }
}

Test(source, writes_back_what_was_edited_and_put) {
    for (size_t seed = 0; seed < 8; seed++) {
        cd_random random = cd_random_stream(2, seed);
        g_auto(written) stream = write_stream(&random, 600);
        g_autoptr(cd_source) source = cd_source_open(stream.path);
        cr_assert(cd_source_hold(source, draw_budget(&random)));
        double *counts = cd_source_edit_numbers(source, COUNTS);
        double *added = cd_source_put_numbers(source, "added", CD_REAL, CD_ROLE_OTHER);
        for (size_t i = 0; i < source->count; i++) {
            cr_assert(isnan(added[i]));
            added[i] = counts[i];
            counts[i] = number_at(SPARSE, i);
        }
        cd_source_put_texts(source, "noise", CD_ROLE_OTHER, cd_source_texts(source, NAME));
        cr_assert(cd_source_write(source, &(cd_call){.output = stream.path}));

        g_autoptr(cd_source) back = cd_source_read(stream.path);
        cr_assert_eq(back->count, stream.count);
        cr_assert(are_right(SPARSE, cd_source_numbers(back, COUNTS), 0, stream.count));
        cr_assert(are_right(COUNTS, cd_source_numbers(back, COLUMNS), 0, stream.count));
        cr_assert(are_right(NAME, cd_source_texts(back, NOISE), 0, stream.count));
        cr_assert(are_right(LEVEL, cd_source_texts(back, LEVEL), 0, stream.count));
    }
}

/* Enough is appended to pass from plain blocks to compressed ones, and then to the file. */
Test(source, gives_appended_blocks_to_many_threads) {
    enum { BLOCKS = 60, RECORDS = 5000 };
    g_autoptr(cd_source) source = cd_source_new(NULL, (size_t)5 << 20);
    source->compress = true;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < BLOCKS; i++) {
        cd_block_reset(block, 0, i % 2, RECORDS);
        fill_block(block, i * RECORDS);
        cr_assert(cd_source_append(source, block));
    }
    size_t right = 0;
#pragma omp parallel for num_threads(4) reduction(+ : right)
    for (size_t i = 0; i < BLOCKS; i++) {
        g_autoptr(cd_block) own = cd_block_new();
        right += cd_source_block(source, i, own) && own->chromosome == i % 2 &&
                 own->count == RECORDS && is_right_block(own, NULL, i * RECORDS);
    }
    cr_assert_eq(right, BLOCKS);
}

Test(source, a_stream_cut_short_fails_before_its_last_sample_is_given) {
    cd_random random = cd_random_stream(3, 0);
    g_auto(written) stream = write_stream(&random, 600);
    g_autofree char *bytes = NULL;
    size_t size;
    cr_assert(stream.count && g_file_get_contents(stream.path, &bytes, &size, NULL));
    g_autoptr(cd_source) source = cd_source_open_file(fmemopen(bytes, size - 1, "rb"), "memory");
    cd_read read;
    while ((read = cd_source_hold_sample(source, 0)) == CD_READ_OK)
        cr_assert_lt(source->sequences[0].sample,
                     stream.sequences[stream.sequence_count - 1].sample);
    cr_assert_eq(read, CD_READ_FAILED);
    cr_assert(strstr(cd_error_message(), "cut short"));
}

Test(source, ends_the_program_when_its_temporary_file_fails, .init = cr_redirect_stderr,
     .exit_code = EXIT_FAILURE) {
    g_autoptr(cd_source) source = cd_source_new(NULL, 0);
    g_autoptr(cd_block) block = cd_block_new();
    cd_block_reset(block, 0, 0, 100);
    fill_block(block, 0);
    int lowest_free = dup(STDERR_FILENO); /* which the temporary file will get */
    close(lowest_free);
    cr_assert(cd_source_append(source, block));
    cr_assert_eq(ftruncate(lowest_free, 0), 0);
    cd_source_block(source, 0, block);
}
