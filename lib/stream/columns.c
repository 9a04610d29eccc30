#include "stream/columns.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"

typedef struct {
    const cd_header *header;
    bool numbers;
    bool *taken;
    cd_columns *chosen;
} choice;

static void take(choice *self, size_t column) {
    if (!self->taken[column]) self->chosen->index[self->chosen->count++] = column;
    self->taken[column] = true;
}

/* How far a glob reaches. Each takes in those before it. */
typedef enum { SIGNALS, MEASUREMENTS, NUMBERS, EVERYTHING } reach;

static reach reach_of(const cd_column *column) {
    if (column->type == CD_TEXT || column->role >= CD_ROLE_START) return EVERYTHING;
    if (column->role == CD_ROLE_SIGNAL) return SIGNALS;
    return column->attributes.derived || column->role == CD_ROLE_CONTROL ? NUMBERS : MEASUREMENTS;
}

static bool take_matches(choice *self, const char *glob, reach furthest) {
    bool any = false;
    for (size_t i = 0; i < self->header->column_count; i++) {
        const cd_column *column = &self->header->columns[i];
        if (reach_of(column) > furthest || fnmatch(glob, column->name, 0) != 0) continue;
        take(self, i);
        any = true;
    }
    return any;
}

static bool take_item(choice *self, const char *item) {
    size_t exact = cd_header_find(self->header, item);
    if (exact != CD_NONE) {
        take(self, exact);
        return !self->numbers || cd_header_require_number(self->header, item) != CD_NONE;
    }
    reach first = strcmp(item, "*") == 0 ? SIGNALS : MEASUREMENTS;
    bool any = self->numbers ? take_matches(self, item, first) || take_matches(self, item, NUMBERS)
                             : take_matches(self, item, EVERYTHING);
    return any || cd_header_require(self->header, item) != CD_NONE;
}

static bool take_list(choice *self, const char *list) {
    if (!list)
        return take_matches(self, "*", SIGNALS) ||
               cd_fail("the stream has no signal columns; name the columns to use");
    if (cd_header_find(self->header, list) != CD_NONE) return take_item(self, list);
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item) && !take_item(self, *item)) return false;
    return self->chosen->count || cd_fail_usage("the list of columns is empty");
}

static cd_columns *choose(const cd_header *header, const char *list, bool numbers) {
    g_autofree bool *taken = g_new0(bool, header->column_count + 1);
    g_autofree cd_columns *chosen =
        g_malloc0(sizeof(cd_columns) + header->column_count * sizeof(size_t));
    choice self = {header, numbers, taken, chosen};
    return take_list(&self, list) ? g_steal_pointer(&chosen) : NULL;
}

cd_columns *cd_columns_choose(const cd_header *header, const char *list) {
    return choose(header, list, false);
}

cd_columns *cd_columns_choose_numbers(const cd_header *header, const char *list) {
    return choose(header, list, true);
}

void cd_columns_remove(cd_columns *columns, size_t column) {
    size_t kept = 0;
    for (size_t i = 0; i < columns->count; i++)
        if (columns->index[i] != column) columns->index[kept++] = columns->index[i];
    columns->count = kept;
}
