/* A file of reads, peaks or a track, in any of the formats that `bin` takes. The format is told
 * from the contents, so a pipe does as well as a file, except for bigWig.
 *
 * Coordinates come out zero-based and half-open. A record's chromosome is an index into the file's
 * own `names`. */
#ifndef CD_FORMATS_SIGNAL_FILE_H
#define CD_FORMATS_SIGNAL_FILE_H

#include "formats/genome/bed.h"

/* How to take the lines of a file like BED, in the order of CD_BED_LAYOUTS. */
#define CD_BED_LAYOUTS "auto|reads|fragments|bedpe|peaks|bedgraph"
typedef enum {
    CD_LAYOUT_AUTO,
    CD_LAYOUT_READS,
    CD_LAYOUT_FRAGMENTS,
    CD_LAYOUT_BEDPE,
    CD_LAYOUT_PEAKS,
    CD_LAYOUT_BEDGRAPH,
    CD_LAYOUT_WIG /* has no word there, since a wig shows what it is */
} cd_bed_layout;

typedef enum { CD_SIGNAL_EMPTY, CD_SIGNAL_READS, CD_SIGNAL_PEAKS, CD_SIGNAL_TRACK } cd_signal_kind;

typedef enum {
    CD_REST_NONE,
    CD_REST_BAM_TAGS,
    CD_REST_SAM_TAGS,
    CD_REST_COLUMNS, /* of a fragment, after the third */
    CD_REST_NAME     /* of a read in BED */
} cd_rest_kind;

/* A read as SAM describes it, whatever the format that it came in. One is cleared for each record,
 * which is much slower beyond 80 bytes. */
typedef struct {
    size_t chromosome; /* CD_NONE when it has none */
    int64_t start, end;
    unsigned flag, quality; /* SAM's FLAG and MAPQ */
    /* The whole fragment, for one read of a proper pair or a line of a fragment file. Otherwise
     * its length is 0. */
    int64_t fragment_start, fragment_length;
    const void *cigar; /* BAM's operations, perhaps unaligned; for a read with gaps */
    uint32_t cigar_count;
    cd_rest_kind rest_kind; /* of the part that is left unread; see barcode.h */
    const char *rest, *rest_end;
} cd_alignment;

typedef struct {
    int64_t start, end;
    double value; /* 1 for a peak; may be NaN */
} cd_signal_interval;

typedef struct {
    size_t chromosome;
    int64_t start, end;
} cd_wanted;

/* Receives the records, in the file's order and never from two threads at once. */
typedef struct {
    void *context;
    bool (*alignment)(void *context, const cd_alignment *alignment);
    bool (*interval)(void *context, size_t chromosome, const cd_signal_interval *interval);
    /* cd_wanted, or NULL for all. With an index, reads that overlap none may be left unread. */
    const GArray *wanted;
    bool barcodes; /* are wanted even where they cost time, as in CRAM, or may be names of reads */
} cd_signal_sink;

typedef struct cd_signal_file cd_signal_file;
struct cd_signal_file {
    char *name; /* for messages */
    char *path; /* never like a URL; NULL for a pipe, which cannot be opened again */
    cd_signal_kind kind;
    cd_names *names;          /* those of the file's header; without one, they grow as it is read */
    GArray *lengths;          /* int64_t for each name of the header */
    bool guessed;             /* only the look of the first line says what the intervals are */
    struct cd_bigwig *bigwig; /* a bigWig is read through this, on demand */

    /* for the readers of each format: */
    bool (*read)(cd_signal_file *file, const cd_signal_sink *sink);
    struct htsFile *hts;
    struct sam_hdr_t *hts_header;
    cd_lines *lines;
    char *held; /* the line that told the format, still to be read */
    cd_bed_layout layout;
    size_t last_chromosome;
    const char *last_name; /* its name; or NULL */
};

/* Reads a word of CD_BED_LAYOUTS, in any letter case; "" is auto. Never calls cd_fail(). */
bool cd_bed_layout_parse(const char *word, cd_bed_layout *layout);

/* Reads as far as the first record. "-" is standard input. */
cd_signal_file *cd_signal_file_open(const char *path, cd_bed_layout layout);
void cd_signal_file_free(cd_signal_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_signal_file, cd_signal_file_free)

/* Reads all records, once. Not for a bigWig. */
bool cd_signal_file_read(cd_signal_file *file, const cd_signal_sink *sink);

/* The rest is for the readers of each format. */

/* Each takes over an open file: BAM or CRAM, any text, and text that has turned out to be SAM. */
bool cd_bam_start(cd_signal_file *file);
bool cd_text_signal_start(cd_signal_file *file);
bool cd_sam_start(cd_signal_file *file);

bool cd_sam_recognise(const char *line);

/* Adds a chromosome of the header. */
bool cd_signal_file_declare(cd_signal_file *file, const char *name, int64_t length);

/* The index of a name on the current line; CD_NONE after cd_fail(). Most lines repeat the last. */
size_t cd_signal_file_look_up(cd_signal_file *file, const char *name);
static inline size_t cd_signal_file_chromosome(cd_signal_file *file, const char *name) {
    for (const char *last = file->last_name, *at = name; last && *last == *at; last++, at++)
        if (!*at) return file->last_chromosome;
    return cd_signal_file_look_up(file, name);
}

#endif
