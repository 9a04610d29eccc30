/* Former names of what stream/source.h does. New code uses that. */
#ifndef CD_STREAM_TABLE_H
#define CD_STREAM_TABLE_H

#include "stream/source.h"

typedef cd_source cd_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_table, cd_source_free)

static inline cd_table *cd_table_new(const cd_header *header) {
    return cd_source_new(header, SIZE_MAX);
}

#define cd_table_read cd_source_read
#define cd_table_append cd_source_append
#define cd_table_free cd_source_free
#define cd_table_numbers cd_source_numbers
#define cd_table_edit_numbers cd_source_edit_numbers
#define cd_table_texts cd_source_texts
#define cd_table_positions cd_source_positions
#define cd_table_put_numbers cd_source_put_numbers
#define cd_table_put_texts cd_source_put_texts
#define cd_table_block cd_source_block
#define cd_table_write cd_source_write

#endif
