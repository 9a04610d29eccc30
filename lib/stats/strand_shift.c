#include "stats/strand_shift.h"

#include <glib.h>
#include <math.h>

#include "stats/ranks.h"

enum {
    WINDOW = 1 << CD_STRAND_WINDOW_BITS,
    WORDS = WINDOW / 64,
    LAGS = 1024,   /* a lag is the length of the fragment that two 5' ends would span */
    LONGEST = 800, /* fragment; smoothing needs the lags beyond it */
    PHANTOM = 10,  /* bases to either side of the reads' length */
    PARTS = 16,    /* of the windows, which are dealt into halves */
    NARROWEST = 8,
    WIDEST = 64 /* reach of a moving mean */
};

/* Standard errors, as shares of the length. */
#define SMALL_ERROR 0.03
#define LARGEST_ERROR 0.1

#define LEAST_HEIGHT 5 /* of the peak, in standard errors */

/* A read has its window in the upper half, and below it its length, its strand and its offset. */
enum { STRAND_BIT = CD_STRAND_WINDOW_BITS, LENGTH_BIT };

typedef double profile[LAGS];

cd_strand_sample cd_strand_sample_start(size_t most) {
    return (cd_strand_sample){.limit = UINT32_MAX, .most = most};
}

void cd_strand_sample_clear(cd_strand_sample *sample) { g_clear_pointer(&sample->reads, g_free); }

void cd_strand_sample_add(cd_strand_sample *sample, uint32_t window, int64_t end, bool reverse,
                          int64_t read_length) {
    if (sample->count == sample->capacity) {
        sample->capacity = 4 * sample->capacity + 256;
        if (sample->count <= sample->most)
            sample->capacity = MIN(sample->capacity, sample->most + 1);
        sample->reads = g_renew(uint64_t, sample->reads, sample->capacity);
    }
    sample->reads[sample->count++] = (uint64_t)window << 32 |
                                     (uint64_t)MIN(read_length, LAGS - 1) << LENGTH_BIT |
                                     (uint64_t)reverse << STRAND_BIT | (uint64_t)end % WINDOW;
    while (sample->count > sample->most && sample->limit > 0) {
        size_t kept = 0, limit = sample->limit /= 2;
        for (size_t i = 0; i < sample->count; i++) {
            sample->reads[kept] = sample->reads[i];
            kept += sample->reads[i] >> 32 <= limit;
        }
        sample->count = kept;
    }
}

static size_t usual_read_length(const cd_strand_sample *sample) {
    size_t counts[LAGS] = {0}, usual = 0;
    for (size_t i = 0; i < sample->count; i++) counts[(uint32_t)sample->reads[i] >> LENGTH_BIT]++;
    for (size_t length = 0; length < LAGS; length++)
        if (counts[length] > counts[usual]) usual = length;
    return usual;
}

/* Lists the set bits in order, and clears them. */
static size_t take_bits(uint64_t *words, uint16_t *offsets) {
    size_t count = 0;
    for (size_t i = 0; i < WORDS; i++)
        for (; words[i]; words[i] &= words[i] - 1)
            offsets[count++] = (uint16_t)(64 * i + (size_t)__builtin_ctzll(words[i]));
    return count;
}

/* A base counts once on each strand, so that duplicates and towers have no weight. */
static void add_window(const uint64_t *reads, size_t count, uint64_t *bits, double *pairs) {
    uint16_t forward[WINDOW], reverse[WINDOW];
    for (size_t i = 0; i < count; i++) {
        size_t bit = reads[i] % (2 * (size_t)WINDOW);
        bits[bit / 64] |= (uint64_t)1 << bit % 64;
    }
    size_t forwards = take_bits(bits, forward), reverses = take_bits(bits + WORDS, reverse);
    for (size_t i = 0, first = 0; i < forwards; i++) {
        while (first < reverses && reverse[first] < forward[i]) first++;
        for (size_t k = first; k < reverses && reverse[k] - forward[i] + 1 < LAGS; k++)
            pairs[reverse[k] - forward[i] + 1]++;
    }
}

/* Reads lie only where they can be mapped, which makes a phantom peak at their own length. It is
 * cut off, and long lags are made up for the pairs that a window's edge parts. */
static void correct(double *pairs, size_t read_length) {
    size_t first = read_length + PHANTOM;
    for (size_t lag = 0; lag < LAGS; lag++) pairs[lag] /= 1 - (double)lag / WINDOW;
    double level = 0;
    for (size_t lag = first; lag < first + PHANTOM; lag++) level += pairs[lag] / PHANTOM;
    for (size_t lag = read_length - MIN(read_length, PHANTOM); lag < first; lag++)
        pairs[lag] = level;
}

/* Two moving means, one after the other. */
static void smooth(double *values, size_t reach) {
    double sums[LAGS + 1] = {0};
    for (size_t pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < LAGS; i++) sums[i + 1] = sums[i] + values[i];
        for (size_t i = 0; i < LAGS; i++) {
            size_t first = i - MIN(i, reach), end = MIN(i + reach + 1, LAGS);
            values[i] = (sums[end] - sums[first]) / (double)(end - first);
        }
    }
}

/* The lag of the peak in the parts that a row of Hadamard's matrix gives one sign. Row 0 has all
 * of them on side 0. */
static double peak_of(profile *parts, unsigned row, int side, size_t first) {
    profile sum = {0};
    for (unsigned part = 0; part < PARTS; part++)
        for (size_t lag = 0; __builtin_parity(row & part) == side && lag < LAGS; lag++)
            sum[lag] += parts[part][lag];
    size_t peak = first;
    for (size_t lag = first; lag <= LONGEST; lag++)
        if (sum[lag] > sum[peak]) peak = lag;
    return (double)peak;
}

/* Balanced halves stray from the whole by about its standard error (McCarthy 1969). */
static double peak_error(profile *parts, size_t first, double peak) {
    double squares = 0;
    for (unsigned row = 1; row < PARTS; row++)
        for (int side = 0; side < 2; side++)
            squares += pow(peak_of(parts, row, side, first) - peak, 2);
    return sqrt(squares / (2 * (PARTS - 1)));
}

/* Scattered reads have a highest lag too, but it is within Poisson's noise of the longest lags. */
static bool stands_out(profile *parts, size_t peak, size_t reach) {
    double top = 0, base = 0;
    for (size_t part = 0; part < PARTS; part++) {
        top += parts[part][peak];
        for (size_t lag = LONGEST; lag < LAGS; lag++) base += parts[part][lag] / (LAGS - LONGEST);
    }
    return top - base > LEAST_HEIGHT * sqrt(top / (double)(3 * reach));
}

double cd_strand_sample_length(cd_strand_sample *sample) {
    size_t read_length = usual_read_length(sample), first = read_length + PHANTOM;
    if (sample->count == 0 || first >= LONGEST) return NAN;
    g_autofree uint64_t *spare = g_new(uint64_t, sample->count);
    cd_sort_by_upper_half(sample->reads, spare, sample->count);
    g_autofree profile *parts = g_new0(profile, PARTS);
    uint64_t bits[2 * WORDS] = {0};
    const uint64_t *reads = sample->reads;
    for (size_t start = 0, end = 0, windows = 0; start < sample->count; start = end) {
        while (end < sample->count && reads[end] >> 32 == reads[start] >> 32) end++;
        add_window(reads + start, end - start, bits, parts[windows++ % PARTS]);
    }
    for (size_t part = 0; part < PARTS; part++) correct(parts[part], read_length);

    /* Broad marks need more smoothing than sharp ones, whose peak it would shift. */
    double length = NAN, least = LARGEST_ERROR;
    for (size_t reach = NARROWEST; reach <= WIDEST && least > SMALL_ERROR; reach *= 2) {
        for (size_t part = 0; part < PARTS; part++) smooth(parts[part], reach);
        double peak = peak_of(parts, 0, 0, first), error = peak_error(parts, first, peak);
        bool inside = peak - 2 * error > (double)(first + PHANTOM) && peak + 2 * error < LONGEST;
        if (!inside || error > least * peak || !stands_out(parts, (size_t)peak, reach)) continue;
        length = peak;
        least = error / peak;
    }
    return length;
}
