/* Writers that give the fuzzer's bytes valid checksums, so that it reaches what lies behind them.
 */
#ifndef FUZZ_WRAP_H
#define FUZZ_WRAP_H

#include <stddef.h>
#include <stdint.h>

void fuzz_write_plain(const char *path, const uint8_t *bytes, size_t size);

/* The bytes are like a stream. The header's size, the totals and all checksums are put right. */
void fuzz_write_sealed(const char *path, const uint8_t *bytes, size_t size);

void fuzz_write_bgzf(const char *path, const uint8_t *bytes, size_t size);

#endif
