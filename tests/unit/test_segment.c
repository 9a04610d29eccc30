#include <criterion/criterion.h>
#include <unistd.h>

#include "jobs/domains/segment.h"
#include "stream/source.h"

/* A header may give a role of lrt's to a column of any name, even to one that segments have. */
Test(segment, a_result_called_size_does_not_replace_the_size) {
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    cd_call call = {.input = path, .output = path, .command = "test"};
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    cd_names_add(header->samples, "");
    cd_header_add_chromosome(header, "chr1", 0);
    size_t state = cd_header_put(header, "state", CD_INTEGER, CD_ROLE_STATE);
    size_t q = cd_header_put(header, "size", CD_REAL, CD_ROLE_Q);
    g_autoptr(cd_block) block = cd_block_new();
    cd_block_reset(block, 0, 0, 2);
    memcpy(cd_block_put_numbers(block, state), (double[]){1, 1}, 2 * sizeof(double));
    memcpy(cd_block_put_numbers(block, q), (double[]){0.25, 0.25}, 2 * sizeof(double));
    g_autoptr(cd_writer) writer = cd_writer_open(&call, header);
    cr_assert(writer && cd_writer_put(writer, block) && cd_writer_finish(writer));

    cr_assert(cd_segment(&call, &(cd_segment_settings){.table = CD_SEGMENT_STREAM}));
    g_autoptr(cd_source) segments = cd_source_read(path);
    unlink(path);
    cr_assert_not_null(segments);
    cr_assert_eq(cd_source_numbers(segments, cd_header_find(segments->header, "size"))[0], 2);
    cr_assert_eq(cd_source_numbers(segments, cd_header_role(segments->header, CD_ROLE_Q))[0], 0.25);
}
