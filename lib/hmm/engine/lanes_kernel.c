/* Lays a span out over the lanes, and joins them.
 *
 * Each lane starts its recursion from a guess. Then each takes the message that its neighbour ended
 * with and runs again, but only until it meets its own earlier values. Most chains forget their
 * start within a few dozen records. One that does not changes the lane's end, and so the next round
 * carries it one lane further: after CD_LANES rounds the result is that of the plain recursion. */
#include "hmm/engine/lanes.h"

#include <math.h>

#define STEPS_BETWEEN_CHECKS 16

static bool agree(const cd_lanes *lanes, const cd_vector *a, const cd_vector *b) {
    size_t states = lanes->states;
    cd_mask differ = {0};
    for (size_t k = 0; k < states; k++) {
        if (lanes->log_space)
            differ |= cd_vector_abs(a[k] - b[k]) > CD_JOIN_TOLERANCE * (1 - 1e-5 * a[k]);
        else
            differ |= cd_vector_abs(a[k] * a[states] - b[k] * b[states]) >
                      CD_JOIN_TOLERANCE * a[k] * a[states];
    }
    return !cd_mask_any(differ);
}

bool cd_lanes_hand_on(const cd_lanes *lanes, cd_vector *entry, const cd_vector *exit,
                      int direction) {
    cd_vector *handed = lanes->spare;
    for (size_t k = 0; k <= lanes->states; k++) {
        handed[k] = entry[k];
        for (int lane = 0; lane < CD_LANES; lane++)
            if (lane - direction >= 0 && lane - direction < CD_LANES)
                handed[k][lane] = exit[k][lane - direction];
    }
    if (agree(lanes, entry, handed)) return false;
    memcpy(entry, handed, (lanes->states + 1) * sizeof *entry);
    return true;
}

static void join(cd_lanes *lanes, cd_vector *messages, cd_recursion *recursion, int direction) {
    size_t steps = lanes->steps, entry = direction > 0 ? 0 : steps;
    cd_vector *earlier = cd_lanes_slot(lanes, lanes->spare, 1);
    for (int round = 0; round < CD_LANES; round++) {
        if (!cd_lanes_hand_on(lanes, cd_lanes_slot(lanes, messages, entry),
                              cd_lanes_slot(lanes, messages, steps - entry), direction))
            return;
        for (size_t done = 0; done < steps; done += STEPS_BETWEEN_CHECKS) {
            size_t first = direction > 0 ? done : steps - done - STEPS_BETWEEN_CHECKS;
            const cd_vector *reached = cd_lanes_slot(
                lanes, messages, direction > 0 ? first + STEPS_BETWEEN_CHECKS : first);
            memcpy(earlier, reached, (lanes->states + 1) * sizeof *earlier);
            recursion(lanes, first, STEPS_BETWEEN_CHECKS);
            lanes->joined += STEPS_BETWEEN_CHECKS;
            if (agree(lanes, reached, earlier)) break;
        }
    }
}

void cd_lanes_enter(const cd_lanes *lanes, cd_vector *entry, int direction) {
    const double *message = lanes->span->message[direction > 0 ? CD_FORWARD_IN : CD_BACKWARD_IN];
    int lane = direction > 0 ? 0 : CD_LANES - 1;
    cd_vector sum = {0};
    for (size_t k = 0; k < lanes->states; k++) {
        entry[k] = cd_vector_of(lanes->log_space ? 0 : 1);
        if (lanes->span->given)
            entry[k][lane] = lanes->log_space ? message[k] : exp(fmax(message[k], CD_LOG_TINY));
        sum += entry[k];
    }
    entry[lanes->states] = lanes->log_space ? sum : 1 / sum;
}

static void take_message(const cd_lanes *lanes, const cd_vector *slot, size_t lane,
                         double *message) {
    double top = CD_IMPOSSIBLE;
    for (size_t k = 0; k < lanes->states; k++) {
        message[k] = lanes->log_space ? slot[k][lane] : log(slot[k][lane]);
        top = fmax(top, message[k]);
    }
    for (size_t k = 0; k < lanes->states; k++) message[k] -= top;
}

void cd_lanes_report(const cd_lanes *lanes, const cd_vector *slot, size_t step, int direction) {
    const cd_span *span = lanes->span;
    size_t in = direction > 0 ? span->first : span->end,
           out = direction > 0 ? span->end : span->first;
    if (!span->given && step == cd_lanes_step(lanes, in))
        take_message(lanes, slot, cd_lanes_lane(lanes, in),
                     span->message[direction > 0 ? CD_FORWARD_IN : CD_BACKWARD_IN]);
    if (step == cd_lanes_step(lanes, out))
        take_message(lanes, slot, cd_lanes_lane(lanes, out),
                     span->message[direction > 0 ? CD_FORWARD_OUT : CD_BACKWARD_OUT]);
}

static void join_and_report(cd_lanes *lanes, cd_vector *messages, cd_recursion *recursion,
                            int direction) {
    join(lanes, messages, recursion, direction);
    size_t steps[] = {cd_lanes_step(lanes, lanes->span->first),
                      cd_lanes_step(lanes, lanes->span->end)};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        cd_lanes_report(lanes, cd_lanes_slot(lanes, messages, steps[i]), steps[i], direction);
}

bool cd_lanes_forward(cd_lanes *lanes, cd_recursion *recursion) {
    if (!cd_tiles_prepare(lanes)) return false;
    cd_lanes_enter(lanes, lanes->forward, 1);
    for (size_t first = 0; first < lanes->steps; first += CD_TILE_STEPS) {
        if (!cd_tiles_emit(lanes, first)) return false;
        recursion(lanes, first, CD_TILE_STEPS);
    }
    join_and_report(lanes, lanes->forward, recursion, 1);
    return true;
}

void cd_lanes_backward(cd_lanes *lanes, cd_recursion *recursion) {
    cd_lanes_enter(lanes, cd_lanes_slot(lanes, lanes->backward, lanes->steps), -1);
    recursion(lanes, 0, lanes->steps);
    join_and_report(lanes, lanes->backward, recursion, -1);
}

static void lay_out(cd_lanes *lanes) {
    const cd_span *span = lanes->span;
    size_t count = lanes->pass->data->count, halo = span->given ? 0 : lanes->pass->halo;
    lanes->from = span->first - MIN(span->first, halo);
    size_t records = cd_round_up(MIN(span->end + halo, count) - lanes->from, CD_PLUGIN_BLOCK);
    lanes->steps = records / CD_LANES;
    for (size_t lane = 0; lane < CD_LANES; lane++)
        lanes->record[lane] = (double)(lanes->from + lane * lanes->steps);
    lanes->first_page = lanes->from / CD_PAGE_RECORDS;
    lanes->page_count =
        (MIN(lanes->from + records, count) - 1) / CD_PAGE_RECORDS + 1 - lanes->first_page;

    /* Each array ends with room for whole transposed squares. */
    size_t array = (lanes->steps + 1) * cd_lanes_pitch(lanes->states) + CD_LANES;
    size_t spare = (CD_TILE_STEPS + 3) * cd_lanes_pitch(lanes->states);
    lanes->spare = cd_scratch(CD_SCRATCH_LANES, (spare + 3 * array) * sizeof(cd_vector));
    lanes->emitted = lanes->spare + spare;
    lanes->forward = lanes->emitted + array;
    lanes->backward = lanes->forward + array;
}

static void fetch_pages(cd_lanes *lanes, GPtrArray *rooms, size_t *first_row) {
    bool repeats = !lanes->pass->shuffle;
    for (size_t p = 0; p < lanes->page_count; p++) {
        if (p == rooms->len) g_ptr_array_add(rooms, g_byte_array_new());
        lanes->pages[p] = cd_data_page(lanes->pass->data, lanes->first_page + p, rooms->pdata[p]);
        const cd_page *distinct = cd_page_distinct(lanes->pages[p]);
        repeats = repeats && distinct;
        if (repeats) first_row[p + 1] = first_row[p] + distinct->count;
    }
    lanes->first_row = repeats ? first_row : NULL;
}

bool CD_SIMD_NAME(cd_span_run)(const cd_pass *pass, cd_span *span, cd_workspace *workspace) {
    cd_lanes lanes = {
        .pass = pass, .span = span, .batch = workspace->batch, .states = pass->model->states};
    lay_out(&lanes);
    G_GNUC_UNUSED g_autofree const cd_page **pages = lanes.pages =
        g_new(const cd_page *, lanes.page_count);
    G_GNUC_UNUSED g_autofree const char **ahead = lanes.ahead =
        g_new(const char *, (pass->data->columns * CD_PLUGIN_BLOCK / 8));
    g_autofree size_t *first_row = g_new0(size_t, lanes.page_count + 1);
    fetch_pages(&lanes, workspace->page_rooms, first_row);
    if (pass->viterbi) return cd_viterbi_run(&lanes);
    if (!span->log_space && !cd_scaled_run(&lanes)) return false;
    return !span->log_space || cd_log_space_run(&lanes);
}
