/* The stream as the figures need it: its states and their best runs, from one pass over it, and its
 * blocks for the figures that look again. Only the columns that are drawn are held. */
#ifndef CD_REPORT_STREAM_H
#define CD_REPORT_STREAM_H

#include "base/limits.h"
#include "report/svg.h"
#include "stream/runs.h"

#define CD_SIZE_CLASSES 48

typedef struct {
    cd_run run;   /* its label must not be read */
    double score; /* NaN when it was not tested */
    char *genes;  /* their names; or NULL */
} cd_listed_domain;

typedef struct {
    char *label;
    cd_phrase name; /* as cd_state_name() gives it */
    uint32_t color;
    double size;
    double by_size[2][CD_SIZE_CLASSES]; /* [significant][c]: runs of 2^c up to 2^(c + 1) records */
    GArray *domains;                    /* cd_listed_domain: its best, the best first */
} cd_report_state;

typedef struct {
    size_t sample, chromosome;
    size_t first, count; /* records of the stream */
    size_t before;       /* records of its sequence */
    double low, high;    /* cover its records' places */
} cd_report_block;

/* A block, and where its records are drawn. Bins and segments cover their bases. Any other record
 * covers one base at its position or, with no coordinates, its number in the sequence. */
typedef struct {
    cd_block *block;
    double from[CD_BLOCK_RECORDS], to[CD_BLOCK_RECORDS];
} cd_placed_block;

typedef struct {
    cd_source *source;
    const cd_header *header; /* the source's */
    const char *unit;        /* "genes", "bins" or "records" */
    bool has_coordinates, covers_bases, tested;
    size_t state_column, name_column; /* or CD_NONE */
    double size, runs, significant;   /* over all states */
    double stateless;                 /* records, or those that segments stand for */
    size_t state_count;
    cd_report_state states[CD_MAX_STATES]; /* state 1 is at 0 */
    GArray *blocks;                        /* cd_report_block, for each of the source's */
    /* private: */
    cd_placed_block *placed;
    cd_run_scanner *scanner; /* NULL when the stream has no states */
    GString *genes;          /* the names in the run that is being scanned */
} cd_report_stream;

/* Opening reads the header. Figures then name the columns that they need with cd_source_keep(), and
 * reading holds those. It takes a model's colours only where a user chose them, unless
 * `model_colors`. */
cd_report_stream *cd_report_stream_open(const char *path);
bool cd_report_stream_read(cd_report_stream *stream, bool model_colors);
void cd_report_stream_free(cd_report_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_report_stream, cd_report_stream_free)

static inline const cd_report_block *cd_report_block_at(const cd_report_stream *stream,
                                                        size_t index) {
    return &g_array_index(stream->blocks, cd_report_block, index);
}

/* A held block, which lasts until the next is fetched. */
const cd_placed_block *cd_report_fetch(const cd_report_stream *stream, size_t index);

/* "2 enhancer", or "state 2"; states count from 1. */
cd_phrase cd_state_name(size_t state, const char *label);

/* Adds a key of the states' colours below a drawing. */
void cd_report_legend(const cd_report_stream *stream, cd_svg *svg);

/* "chr6:52,100,001-52,300,000", one-based as genome browsers take it. */
cd_phrase cd_report_region(const cd_report_stream *stream, size_t chromosome, double start,
                           double end);

/* A record's name as text; "" when it has none. */
cd_phrase cd_report_record_name(const cd_report_stream *stream, cd_block *block, size_t record);

/* Significant domains first, then by score, then by size. */
int cd_listed_domain_compare(const void *first, const void *second);

#endif
