#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "stream/columns.h"
#include "stream/runs.h"
#include "stream/source.h"

#define KINDS 12

static double draw_value(size_t kind, size_t i, cd_random *random) {
    double u = cd_random_uniform(random);
    switch (kind) {
    case 0: return floor(u * 255);
    case 1: return floor(u * 256); /* reaches the byte that stands for missing */
    case 2: return 65533 + floor(u * 3);
    case 3: return INT32_MIN + floor(u * 3);
    case 4: return u < 0.2 ? NAN : floor(u * 100);
    case 5: return floor(u * 64) / 8;
    case 6: return u * 1e-300;
    case 7: return 0x1p40 + 200.0 * (double)i;
    case 8: return NAN;
    case 9: return u < 0.5 ? -0.0 : 0.0;
    case 10: return u < 0.5 ? INFINITY : -INFINITY;
    default: return 0x1p53 - floor(u * 1000);
    }
}

static bool same_number(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && signbit(a) == signbit(b);
}

Test(packing, returns_every_value_as_it_went_in) {
    cd_random random = cd_random_stream(1, 0);
    for (cd_simd set = 0; set < CD_SIMD_LEVELS && cd_simd_choose(cd_simd_name(set)); set++) {
        for (size_t trial = 0; trial < 600; trial++) {
            size_t count = 1 + cd_random_below(&random, 300), wrong = 0;
            g_autoptr(cd_block) block = cd_block_new();
            cd_block_reset(block, 0, 0, count);
            double *values = cd_block_put_numbers(block, 0);
            for (size_t i = 0; i < count; i++) values[i] = draw_value(trial % KINDS, i, &random);
            g_autoptr(cd_block) copy = cd_block_new();
            cd_block_reset(copy, 0, 0, count);
            cd_block_put_packed(copy, 0, cd_block_packed(block, 0));
            for (size_t i = 0; i < count; i++)
                wrong += !same_number(values[i], cd_block_numbers(copy, 0)[i]);
            cr_assert_eq(wrong, 0, "kind %zu on %s", trial % KINDS, cd_simd_name(set));
        }
    }
}

Test(packing, takes_the_narrowest_width) {
    const struct {
        double largest;
        size_t bytes;
    } cases[] = {{254, 100}, {255, 200}, {65534, 200}, {65535, 400},
                 {-1, 400},  {0.5, 400}, {0.1, 800}};
    g_autoptr(cd_block) block = cd_block_new();
    cd_block_reset(block, 0, 0, 100);
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        double *values = cd_block_put_numbers(block, 0);
        for (size_t i = 0; i < 100; i++) values[i] = i % 2 ? cases[c].largest : 0;
        cr_assert_eq(cd_block_packed(block, 0)->size, cases[c].bytes);
    }
    double *ends = cd_block_put_numbers(block, 0);
    for (size_t i = 0; i < 100; i++) ends[i] = fmin(200.0 * (double)(i + 1), 19950);
    cr_assert_eq(cd_block_packed(block, 0)->size, 24);
    cr_assert_eq(cd_block_numbers(block, 0)[99], 19950);
}

static cd_header *bins_header(void) {
    cd_header *header = cd_header_new(CD_KIND_BINS);
    header->bin_width = 10;
    cd_names_add(header->samples, "");
    cd_header_add_chromosome(header, "a", 0);
    cd_header_add_chromosome(header, "b", 0);
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    cd_header_put(header, "state", CD_INTEGER, CD_ROLE_STATE);
    cd_header_put(header, "label", CD_TEXT, CD_ROLE_LABEL);
    return header;
}

static void fill_bins(cd_block *block, size_t chromosome, double start, size_t count) {
    cd_block_reset(block, 0, chromosome, count);
    double last = start + 10 * (double)(count - 1);
    cd_block_put_series(block, 0, start, 10, last);
    cd_block_put_series(block, 1, start + 10, 10, last + 10);
    g_autofree uint16_t *codes = g_new(uint16_t, count);
    double *states = cd_block_put_numbers(block, 2);
    for (size_t i = 0; i < count; i++) states[i] = 1 + (codes[i] = i / 100 % 2);
    cd_block_put_levels(block, 3, (const char *[]){"low", "high"}, 2, codes);
}

/* Three blocks; `spoil` may change the second. */
static GBytes *write_stream(void (*spoil)(cd_block *block)) {
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_autoptr(cd_header) header = bins_header();
    g_autoptr(cd_writer) writer =
        cd_writer_open(&(cd_call){.output = path, .command = "test"}, header);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < 3; i++) {
        fill_bins(block, i / 2, i == 1 ? 5000 : 0, i == 1 ? 5 : 300);
        if (i == 1 && spoil) spoil(block);
        cr_assert(cd_writer_put(writer, block));
    }
    cr_assert(cd_writer_finish(writer));
    char *bytes;
    gsize size;
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    g_unlink(path);
    return g_bytes_new_take(bytes, size);
}

static cd_source *read_stream(const void *bytes, size_t size) {
    cd_error_clear();
    g_autoptr(cd_source) source =
        cd_source_open_file(fmemopen((void *)bytes, size, "rb"), "memory");
    return source && cd_source_hold(source, CD_SOURCE_MEMORY) ? g_steal_pointer(&source) : NULL;
}

static bool keep_run(const cd_run *run, void *runs) { return g_array_append_vals(runs, run, 1); }

Test(stream, comes_back_whole_with_runs_that_end_at_gaps) {
    g_autoptr(GBytes) stream = write_stream(NULL);
    g_autoptr(cd_source) table =
        read_stream(g_bytes_get_data(stream, NULL), g_bytes_get_size(stream));
    cr_assert_eq(table->count, 605);
    cr_assert_eq(table->sequence_count, 2);
    cr_assert_eq(cd_source_numbers(table, 1)[304], 5050);
    cr_assert_str_eq(cd_source_texts(table, 3)[150], "high");
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(cd_run));
    cr_assert(cd_runs_each(table, (cd_run_scan){2, keep_run, .context = runs}));
    const size_t sizes[] = {100, 100, 100, 5, 100, 100, 100};
    cr_assert_eq(runs->len, G_N_ELEMENTS(sizes));
    for (size_t r = 0; r < runs->len; r++) {
        cr_assert_eq(g_array_index(runs, cd_run, r).count, sizes[r]);
        cr_assert_eq(g_array_index(runs, cd_run, r).chromosome, r / 4);
    }
}

Test(stream, fails_with_a_message_at_any_cut_or_flipped_bit) {
    gsize size;
    g_autofree uint8_t *bytes = g_bytes_unref_to_data(write_stream(NULL), &size);
    size_t unnoticed = 0;
    for (size_t cut = 0; cut < size; cut++)
        unnoticed += read_stream(bytes, cut) || !cd_error_message();
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        unnoticed += read_stream(bytes, size) || !cd_error_message();
        bytes[bit / 8] ^= 1 << bit % 8;
    }
    cr_assert_eq(unnoticed, 0);
}

static void overlap(cd_block *block) { cd_block_edit_numbers(block, 0)[0] = 100; }
static void end_first(cd_block *block) { cd_block_edit_numbers(block, 1)[4] = 0; }
static void lose_start(cd_block *block) { cd_block_edit_numbers(block, 0)[2] = NAN; }
static void split_state(cd_block *block) { cd_block_edit_numbers(block, 2)[0] = 1.5; }
static void zero_state(cd_block *block) { cd_block_edit_numbers(block, 2)[0] = 0; }
static void number_for_text(cd_block *block) { cd_block_put_series(block, 3, 0, 0, 0); }
static void unknown_chromosome(cd_block *block) { block->chromosome = 2; }
static void bad_level(cd_block *block) {
    cd_block_put_packed(block, 3, &(cd_packed){CD_PACK_LEVELS, 5, 7, "\0\0\0\0\1a"});
}

Test(stream, refuses_bad_contents_under_valid_checksums) {
    const struct {
        void (*spoil)(cd_block *block);
        const char *message;
    } cases[] = {{overlap, "overlap"},
                 {end_first, "ends before it starts"},
                 {lose_start, "coordinates"},
                 {split_state, "whole numbers"},
                 {zero_state, "states from 1"},
                 {number_for_text, "stated type"},
                 {unknown_chromosome, "does not fit"},
                 {bad_level, "malformed"}};
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        g_autoptr(GBytes) stream = write_stream(cases[c].spoil);
        cr_assert_null(read_stream(g_bytes_get_data(stream, NULL), g_bytes_get_size(stream)));
        cr_assert(strstr(cd_error_message(), cases[c].message), "%s", cd_error_message());
    }
}

Test(stream, refuses_headers_past_the_limits) {
    g_autoptr(cd_header) header = bins_header();
    g_autofree char *name = g_strnfill(CD_MAX_NAME + 1, 'x');
    cd_header_put(header, name + 1, CD_REAL, CD_ROLE_SIGNAL);
    cd_header_add_chromosome(header, "wheat", 1LL << 34);
    cr_assert(cd_header_check(header));
    cd_header_add_chromosome(header, "wheat", CD_MAX_COORDINATE + 1);
    cr_assert_not(cd_header_check(header));
    cd_header_add_chromosome(header, "wheat", 1);
    cd_header_put(header, name, CD_REAL, CD_ROLE_SIGNAL);
    cr_assert_not(cd_header_check(header));
}

static void check_choice(const cd_header *header, const char *list, const char *expected) {
    g_autofree cd_columns *chosen = cd_columns_choose_numbers(header, list);
    g_autoptr(GString) names = g_string_new(chosen ? "" : "error");
    for (size_t i = 0; chosen && i < chosen->count; i++)
        g_string_append_printf(names, "%s;", header->columns[chosen->index[i]].name);
    cr_assert_str_eq(names->str, expected);
}

Test(columns, are_chosen_by_name_and_glob) {
    g_autoptr(cd_header) header = bins_header();
    cd_header_put(header, "K4", CD_REAL, CD_ROLE_SIGNAL);
    cd_header_put(header, "K4_input", CD_REAL, CD_ROLE_CONTROL);
    cd_header_put(header, "K[9],x", CD_REAL, CD_ROLE_SIGNAL);
    cd_header_put(header, "rpkm", CD_REAL, CD_ROLE_OTHER);
    check_choice(header, NULL, "K4;K[9],x;");
    check_choice(header, "rpkm, K*,K4", "rpkm;K4;K[9],x;");
    check_choice(header, "K[9],x", "K[9],x;");
    check_choice(header, "*input,start", "K4_input;start;");
    check_choice(header, "*", "K4;K[9],x;");
    check_choice(header, "[Kr]*", "K4;K[9],x;rpkm;");
    check_choice(header, "label", "error");
    check_choice(header, "K4,K27", "error");
    check_choice(header, " ", "error");
}
