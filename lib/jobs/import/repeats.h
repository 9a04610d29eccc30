/* What jobs/records/join.h includes for cd_repeat_rule. */
#include "formats/tables/ids.h"
