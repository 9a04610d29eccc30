/* The Hungarian method, by shortest augmenting paths, in O(n^3).
 *
 * Prices u (rows) and v (columns) keep every slack u_i + v_j - gain_ij at 0 or more, and at 0 on
 * assigned pairs, which by duality makes the assignment the best. Rows join one at a time: a
 * Dijkstra search over the slacks finds the cheapest way to a free column, moving the prices as it
 * goes, and the pairs along that way are then exchanged. */
#include "stats/assignment.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define FREE SIZE_MAX

typedef struct {
    size_t row;    /* assigned to it, or FREE */
    size_t before; /* the column from which the search reached it */
    double price, slack;
    bool visited;
} column_state;

/* Visits `from`, and returns the nearest column not yet visited, whose slack is then 0. */
static size_t advance(const double *gains, size_t size, double *row_prices, column_state *columns,
                      size_t from) {
    size_t row = columns[from].row, nearest = FREE;
    columns[from].visited = true;
    for (size_t j = 0; j < size; j++) {
        if (columns[j].visited) continue;
        double slack = row_prices[row] + columns[j].price - gains[row * size + j];
        if (slack < columns[j].slack) {
            columns[j].slack = slack;
            columns[j].before = from;
        }
        if (nearest == FREE || columns[j].slack < columns[nearest].slack) nearest = j;
    }
    double step = columns[nearest].slack;
    for (size_t j = 0; j <= size; j++) {
        if (columns[j].visited) {
            row_prices[columns[j].row] -= step;
            columns[j].price += step;
        } else {
            columns[j].slack -= step;
        }
    }
    return nearest;
}

void cd_assignment_solve(const double *gains, size_t size, size_t *rows) {
    g_autofree double *row_prices = g_new0(double, size);
    g_autofree column_state *columns =
        g_new0(column_state, size + 1); /* the last holds the row that joins */
    for (size_t j = 0; j < size; j++) columns[j].row = FREE;
    for (size_t row = 0; row < size; row++) {
        for (size_t j = 0; j <= size; j++) {
            columns[j].slack = INFINITY;
            columns[j].visited = false;
        }
        size_t at = size;
        columns[at].row = row;
        while (columns[at].row != FREE) at = advance(gains, size, row_prices, columns, at);
        for (; at != size; at = columns[at].before)
            columns[at].row = columns[columns[at].before].row;
    }
    for (size_t j = 0; j < size; j++) rows[j] = columns[j].row;
}
