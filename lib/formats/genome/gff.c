/* GTF and GFF3, as GENCODE, Ensembl, RefSeq and UCSC write them.
 *
 * Both describe a forest of genes and their transcripts, in lines that may come in any order. A
 * feature here is one gene or transcript on one strand of one chromosome, since some files use an
 * identifier again elsewhere. Exons and other parts only widen the feature that they belong to. */
#include <string.h>

#include "base/error.h"
#include "formats/genome/transcripts.h"

enum { CHROMOSOME, KIND = 2, START, END, STRAND = 6, ATTRIBUTES = 8, COLUMNS };

typedef struct feature feature;
struct feature {
    cd_gene own;
    const char *id; /* a gene's stable identifier, or a transcript's */
    const char *gene_id, *symbol;
    feature *parent;
    bool described;  /* in GFF3, its own line has been seen; in GTF, any line */
    bool genic;      /* a gene or a transcript, and no enhancer, alignment or contig */
    bool transcript; /* as opposed to a gene */
};

typedef struct {
    cd_genes *genes;
    const cd_lines *lines;
    const char *id;      /* the attribute that names genes; NULL for their symbols */
    GPtrArray *features; /* in order of appearance */
    GHashTable *by_key;
    GString *key;
    bool gff3;
    cd_bed_fields *fields; /* of the present line */
    cd_gene place;         /* likewise */
} gff_parser;

typedef struct {
    const char *text; /* NULL when the attribute is absent or empty */
    size_t length;
} value;

static value trimmed(const char *first, const char *end) {
    while (first < end && (*first == ' ' || *first == '"')) first++;
    while (first < end && (end[-1] == ' ' || end[-1] == '"')) end--;
    return (value){first < end ? first : NULL, (size_t)(end - first)};
}

/* GTF may have a semicolon inside quotes; GFF3 escapes it, and gives quotes no meaning. */
static const char *end_of_attribute(const gff_parser *file, const char *at) {
    if (file->gff3) return strchrnul(at, ';');
    for (bool quoted = false; *at && (quoted || *at != ';'); at++) quoted ^= *at == '"';
    return at;
}

static value attribute(const gff_parser *file, const char *name) {
    size_t length = strlen(name);
    for (const char *at = file->fields->text[ATTRIBUTES], *end; *at; at = *end ? end + 1 : end) {
        while (*at == ' ') at++;
        end = end_of_attribute(file, at);
        if (strncmp(at, name, length) == 0 && at[length] == (file->gff3 ? '=' : ' '))
            return trimmed(at + length + 1, end);
    }
    return (value){0};
}

/* A lasting copy of the first of these attributes that the line has; or NULL. */
static const char *keep_attribute(const gff_parser *file, const char *const *names) {
    value found = {0};
    while (*names && !found.text) found = attribute(file, *names++);
    if (!found.text) return NULL;
    g_autofree char *plain =
        file->gff3 ? g_uri_unescape_segment(found.text, found.text + found.length, "\t\n\r") : NULL;
    return g_string_chunk_insert_len(file->genes->texts, plain ? plain : found.text,
                                     plain ? -1 : (gssize)found.length);
}
#define KEEP_ATTRIBUTE(file, ...) keep_attribute(file, (const char *const[]){__VA_ARGS__, NULL})

/* `space` keeps GTF's gene_id and transcript_id apart, which may be equal. */
static feature *find_feature(gff_parser *file, char space, value id) {
    GString *key = g_string_truncate(file->key, 0);
    g_string_append_c(g_string_append_c(key, space), file->place.strand);
    g_string_append_c(g_string_append(key, file->fields->text[CHROMOSOME]), '\t');
    g_string_append_len(key, id.text, (gssize)id.length);
    feature *found = g_hash_table_lookup(file->by_key, key->str);
    if (found) return found;

    found = g_new0(feature, 1);
    found->own = file->place;
    found->own.body = (cd_base_range){0};
    g_ptr_array_add(file->features, found);
    g_hash_table_insert(file->by_key, g_strdup(key->str), found);
    return found;
}

static bool is_coding(const char *kind) {
    return g_ascii_strcasecmp(kind, "CDS") == 0 || strcmp(kind, "start_codon") == 0 ||
           strcmp(kind, "stop_codon") == 0;
}

static void widen(const gff_parser *file, feature *whole) {
    whole->own.body = cd_base_range_cover(whole->own.body, file->place.body);
    if (is_coding(file->fields->text[KIND]))
        whole->own.coding = cd_base_range_cover(whole->own.coding, file->place.body);
}

static void describe(const gff_parser *file, feature *own, bool transcript) {
    own->described = true;
    own->transcript = transcript;
    own->id = KEEP_ATTRIBUTE(file, transcript ? "transcript_id" : "gene_id", "ID");
    own->gene_id = transcript ? KEEP_ATTRIBUTE(file, "gene_id") : own->id;
    own->symbol = KEEP_ATTRIBUTE(file, "gene_name", "gene_symbol", "gene", "Name");
    own->own.name = file->id ? KEEP_ATTRIBUTE(file, file->id) : own->symbol;
    own->own.type = KEEP_ATTRIBUTE(file, "gene_type", "gene_biotype", "biotype");
}

static bool add_gtf_line(gff_parser *file) {
    value gene = attribute(file, "gene_id"), transcript = attribute(file, "transcript_id");
    if (!gene.text && !transcript.text)
        return cd_lines_fail(file->lines, "column 9: expected a gene_id or a transcript_id");
    bool whole_gene = !transcript.text || strcmp(file->fields->text[KIND], "gene") == 0;
    feature *own = whole_gene && gene.text ? find_feature(file, 'g', gene)
                                           : find_feature(file, 't', transcript);
    if (!own->described) {
        describe(file, own, !whole_gene);
        own->genic = true;
        if (own->transcript && gene.text) own->parent = find_feature(file, 'g', gene);
    }
    widen(file, own);
    return true;
}

static void note_alias(const gff_parser *file) {
    value genome = attribute(file, "genome"), name = attribute(file, "chromosome");
    if (!genome.text || !name.text || !g_str_has_prefix(genome.text, "chromosome")) return;
    g_hash_table_insert(file->genes->aliases, g_strdup(file->fields->text[CHROMOSOME]),
                        g_strndup(name.text, name.length));
}

static bool is_part(const char *kind) {
    return is_coding(kind) || strcmp(kind, "exon") == 0 || strstr(kind, "UTR");
}

static void add_gff3_line(gff_parser *file) {
    const char *kind = file->fields->text[KIND];
    value parents = attribute(file, "Parent");
    if (strcmp(kind, "region") == 0) note_alias(file);

    feature *parent = NULL;
    for (const char *at = parents.text; at && at < parents.text + parents.length;) {
        size_t length = MIN(strcspn(at, ","), (size_t)(parents.text + parents.length - at));
        parent = find_feature(file, ' ', (value){at, length});
        if (is_part(kind)) widen(file, parent);
        at += length + 1;
    }
    bool gene = g_str_has_suffix(kind, "gene");
    bool genic = gene || g_str_has_suffix(kind, "RNA") || g_str_has_suffix(kind, "transcript");
    if (is_part(kind) || (!genic && !parent)) return;

    value id = attribute(file, "ID");
    if (!id.text) id = (value){file->fields->text[ATTRIBUTES], file->fields->length[ATTRIBUTES]};
    feature *own = find_feature(file, ' ', id);
    describe(file, own, !gene);
    own->genic = genic;
    own->parent = parent;
    widen(file, own);
}

static bool add_line(gff_parser *file) {
    const cd_bed_fields *fields = file->fields;
    cd_base_range *range = &file->place.body;
    if (!cd_bed_require(file->lines, fields, COLUMNS - file->gff3, "GTF or GFF3") ||
        !cd_bed_coordinate(file->lines, fields, START, &range->start) ||
        !cd_bed_coordinate(file->lines, fields, END, &range->end) ||
        !cd_transcripts_place(file->genes, file->lines, fields, CHROMOSOME, STRAND, &file->place))
        return false;
    if (range->start == 0 || range->start > range->end)
        return cd_lines_fail(file->lines, "expected 1 <= start <= end, as GTF and GFF3 count");
    range->start--;
    if (strcmp(fields->text[STRAND], "?") == 0) file->place.strand = '?';
    if (!file->gff3) return add_gtf_line(file);
    if (fields->count == COLUMNS) add_gff3_line(file);
    return true;
}

static const feature *root_of(const feature *own) {
    enum { DEEPEST = 8 }; /* also ends a loop of parents */
    for (int depth = 0; depth < DEEPEST && own->parent && own->parent->described; depth++)
        own = own->parent;
    return own;
}

static const char *name_of(const char *id, const feature *own, const feature *root) {
    const char *gene_id = root->gene_id ? root->gene_id : own->gene_id ? own->gene_id : root->id;
    if (g_strcmp0(id, "transcript_id") == 0) return own->id;
    if (g_strcmp0(id, "gene_id") == 0) return gene_id;
    if (root->own.name) return root->own.name;
    return id ? own->own.name : gene_id;
}

/* The gene's id beside its symbol, and its symbol beside any other name. */
static const char *other_id_of(const gff_parser *file, const feature *own, const feature *root) {
    if (!file->id) return name_of("gene_id", own, root);
    return root->symbol ? root->symbol : own->symbol;
}

static bool list_features(const gff_parser *file) {
    bool transcripts_only = g_strcmp0(file->id, "transcript_id") == 0;
    for (size_t i = 0; i < file->features->len; i++) {
        const feature *own = file->features->pdata[i], *root = root_of(own);
        if (!own->described || !root->genic || (transcripts_only && !own->transcript)) continue;
        cd_gene found = own->own;
        if (found.strand == '.')
            return cd_fail("%s, line %zu: column 7: a gene needs a strand, + or -, to have a TSS",
                           file->genes->source, found.line);
        found.name = name_of(file->id, own, root);
        found.other_id = other_id_of(file, own, root);
        if (root->own.type) found.type = root->own.type;
        g_array_append_val(file->genes->records, found);
    }
    return true;
}

/* GTF's first attribute is a name, a space and a value; GFF3's has an equals sign or is ".". */
static bool is_gff3(const cd_bed_fields *fields) {
    if (fields->count < COLUMNS) return false;
    const char *attributes = fields->text[ATTRIBUTES];
    return attributes[strcspn(attributes, " =")] == '=' || strcmp(attributes, ".") == 0;
}

bool cd_transcripts_read_gff(cd_genes *genes, cd_lines *lines, cd_bed_fields *fields,
                             const char *id) {
    g_autoptr(GPtrArray) features = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) key = g_string_new("");
    gff_parser file = {
        .genes = genes,
        .lines = lines,
        .id = g_strcmp0(id, "gene_name") == 0 ? NULL : id,
        .features = features,
        .by_key = by_key,
        .key = key,
        .gff3 = is_gff3(fields),
        .fields = fields,
    };
    genes->other_title = file.id ? "gene_name" : "gene_id";
    /* GFF3 may end with sequences in FASTA. */
    cd_read status = CD_READ_OK;
    for (; status == CD_READ_OK && fields->text[0][0] != '>';
         status = cd_bed_next(lines, COLUMNS, fields))
        if (!add_line(&file)) return false;
    return status != CD_READ_FAILED && list_features(&file);
}
