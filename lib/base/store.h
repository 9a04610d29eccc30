/* Numbered pieces of bytes, in memory up to a budget and in a nameless temporary file beyond it. */
#ifndef CD_BASE_STORE_H
#define CD_BASE_STORE_H

#include <glib.h>
#include <stdbool.h>

typedef struct cd_store cd_store;

cd_store *cd_store_new(size_t memory);
void cd_store_free(cd_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_store, cd_store_free)

/* Memory for a piece, aligned to a cache line. Adding the piece takes it over. */
void *cd_store_room(size_t size);
bool cd_store_add(cd_store *store, void *bytes, size_t size);

size_t cd_store_size(const cd_store *store, size_t index);

/* The piece, if it is in memory; otherwise NULL. */
const void *cd_store_peek(const cd_store *store, size_t index);

/* Reads part of a piece that is not in memory, and may run on many threads at once. Should the file
 * fail, the program ends with the message of cd_fail(), which the second function brings about. */
void cd_store_read(const cd_store *store, size_t index, size_t offset, size_t size, void *bytes);
G_NORETURN void cd_store_die(void);

#endif
