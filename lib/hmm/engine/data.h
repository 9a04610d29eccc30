/* The engine's copy of the columns that a model uses: all sequences end to end, packed in pages, in
 * memory up to a budget and in a temporary file beyond it.
 *
 * A page is some thousands of records by column, in one piece of memory. Discrete data repeat, so a
 * page may also hold its distinct rows as a page of their own, with a code for each record. A pass
 * then evaluates each distinct row once, whatever the plugin. */
#ifndef CD_HMM_DATA_H
#define CD_HMM_DATA_H

#include "hmm/model/model.h"
#include "stream/source.h"

#define CD_PAGE_RECORDS 8192

/* The columns of a page. The gap is the distance from the record before, and is missing where a
 * sequence starts. */
enum { CD_PAGE_GAP, CD_PAGE_CODE, CD_PAGE_SAMPLE, CD_PAGE_FIRST_INPUT };

typedef struct {
    uint32_t count;    /* records, with the padding */
    uint32_t distinct; /* offset of the page of distinct rows; 0 when there is none */
    struct {
        const void *lent; /* the column's bytes, if they lie outside the page */
        uint32_t offset;
        uint16_t packing, has_missing;
    } columns[];
} cd_page;

static inline cd_packed cd_page_column(const cd_page *page, size_t column) {
    return (cd_packed){.packing = (cd_packing)page->columns[column].packing,
                       .count = page->count,
                       .bytes = page->columns[column].lent
                                    ? page->columns[column].lent
                                    : (const char *)page + page->columns[column].offset};
}

static inline const cd_page *cd_page_distinct(const cd_page *page) {
    return page->distinct ? (const cd_page *)((const char *)page + page->distinct) : NULL;
}

static inline void cd_page_read(const cd_page *page, size_t column, size_t first, size_t count,
                                double *values) {
    cd_packed packed = cd_page_column(page, column);
    CD_SIMD_PICK(cd_packing_unpack)(&packed, first, count, values);
}

/* The least multiple of `unit` that holds `count`. */
static inline size_t cd_round_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit * unit;
}

/* A model that runs on the data has an emission for each of these specs, in their order. */
typedef struct {
    size_t count;       /* records */
    size_t columns;     /* of the pages, with the CD_PAGE_FIRST_INPUT that are the engine's own */
    bool has_positions; /* in order, so that gaps mean something */
    GPtrArray *specs;   /* of cd_spec */
    size_t background;  /* its column in the pages, if a spec has libraries; otherwise 0 */
    bool only_informed; /* set before appending, to leave out records whose background is missing */
    /* private: */
    GPtrArray *places; /* for each spec, the page's column behind each of its own */
    cd_store *pages;
    bool seek_repeats, borrowed;
    /* While appending: */
    const cd_header *header;
    GArray *inputs;
    double *staged; /* [column][CD_PAGE_RECORDS] */
    size_t sample, chromosome;
    double position;
} cd_data;

static inline const cd_plugin_setup *cd_data_setup(const cd_data *data, size_t spec) {
    return &((const cd_spec *)data->specs->pdata[spec])->setup;
}

/* Where the pages hold a column of a spec. */
static inline size_t cd_data_column(const cd_data *data, size_t spec, size_t column) {
    return ((const size_t *)data->places->pdata[spec])[column];
}

/* Takes the specs' columns from blocks that follow `header`, divided by their size factors. Append,
 * then finish, then use. Appending refuses values that a plugin does not support, and names their
 * place. */
cd_data *cd_data_new(const cd_header *header, cd_spec *const *specs, size_t spec_count,
                     size_t memory);
cd_data *cd_data_for_model(const cd_header *header, const cd_model *model);
bool cd_data_append(cd_data *data, cd_block *block);
/* The same, but without a copy where that can be avoided: the block must then stay as it is. Only
 * for data from cd_data_for_model(), which stays in memory. */
bool cd_data_lend(cd_data *data, cd_block *block);
bool cd_data_finish(cd_data *data);
/* Appends all that the source holds, with its edits, then finishes and describes. */
bool cd_data_fill(cd_data *data, const cd_source *source);
/* Filled data for a model's specs. Its emissions were made before those knew the columns' figures,
 * so update a cd_model_copy() of it. */
cd_data *cd_data_of_source(const cd_model *model, const cd_source *source);
void cd_data_free(cd_data *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_data, cd_data_free)

/* The same records under other specs, which name the same columns. It takes over `specs`, and
 * borrows the rest from the finished `data`. */
cd_data *cd_data_under(const cd_data *data, GPtrArray *specs);

/* A copy of some of the records: stretch s, of `length` records, is kept if keep[s]. The length
 * divides CD_PAGE_RECORDS, and a sequence starts wherever records were left out. */
cd_data *cd_data_subset(const cd_data *data, size_t length, const bool *keep, size_t memory);

/* A copy in which every `spacing`th record follows the last: those from the first on, then those
 * from the second on, and so on. Sets order[i] to the record that has become number i. */
cd_data *cd_data_spaced(const cd_data *data, size_t spacing, uint32_t *order);

/* The last page is padded to a multiple of CD_PLUGIN_BLOCK with copies of its last record. A page
 * on disk is read into `room`. May run on many threads at once. */
const cd_page *cd_data_page(const cd_data *data, size_t index, GByteArray *room);

void cd_data_read(const cd_data *data, size_t column, double *values); /* a whole column */

/* Whether a plugin of this support takes values with this extent. */
bool cd_support_allows(cd_plugin_support support, cd_extent extent);

/* Fills in the figures of the specs' columns, which plugins need for training. */
void cd_data_describe(const cd_data *data);

/* Adds values to a column's figures, or starts them afresh with these. */
void cd_column_see(cd_plugin_column *column, const double *values, size_t count, bool afresh);

#endif
