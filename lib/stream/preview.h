/* What a filter shows on a terminal in place of binary: its first records, as a table. */
#ifndef CD_STREAM_PREVIEW_H
#define CD_STREAM_PREVIEW_H

#include <stdio.h>

#include "stream/block.h"

typedef struct cd_preview cd_preview;

cd_preview *cd_preview_new(const cd_header *header);
void cd_preview_add(cd_preview *preview, cd_block *block);
void cd_preview_print(const cd_preview *preview, FILE *terminal, uint64_t records);
void cd_preview_free(cd_preview *preview);

#endif
