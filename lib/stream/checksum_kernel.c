/* xxHash is compiled in here, so that it too gets each instruction set. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "stream/codec.h"

uint64_t CD_SIMD_NAME(cd_codec_checksum)(uint64_t previous, const cd_frame *frame,
                                         const cd_piece *pieces, size_t count) {
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    XXH3_64bits_update(&state, &previous, sizeof previous);
    XXH3_64bits_update(&state, frame, sizeof *frame);
    for (size_t i = 0; i < count; i++) XXH3_64bits_update(&state, pieces[i].bytes, pieces[i].size);
    uint64_t checksum = XXH3_64bits_digest(&state);
#ifdef __AVX__
    /* GCC leaves the wide registers in use here, which slows the scalar arithmetic that follows. */
    __builtin_ia32_vzeroupper();
#endif
    return checksum;
}
