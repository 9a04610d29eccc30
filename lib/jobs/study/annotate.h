/* chromdom annotate: joins states or regions with genes. */
#ifndef CD_JOBS_ANNOTATE_H
#define CD_JOBS_ANNOTATE_H

#include "base/command.h"
#include "formats/genome/genes.h"
#include "stream/source.h"

#define CD_ANNOTATE_UNITS "auto|gene|region"
enum { CD_PER_AUTO, CD_PER_GENE, CD_PER_REGION };

typedef struct {
    const char *genes;
    cd_gene_choice choice;
    int per;
    int64_t flank; /* the promoter is the TSS and so many bases on each side */
} cd_annotate_settings;

bool cd_annotate(const cd_call *call, const cd_annotate_settings *settings);

/* The part of cd_annotate() for a segmentation. The genes have been matched with the source. */
bool cd_annotate_states(const cd_call *call, const cd_annotate_settings *settings,
                        cd_source *source, cd_genes *genes);

#endif
