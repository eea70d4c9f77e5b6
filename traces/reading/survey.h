/* The facts that depend on the order of replay, gathered a row at a time. Times are the file's. */
#ifndef TRACES_READING_SURVEY_H
#define TRACES_READING_SURVEY_H

#include "sim/base/hash.h"
#include "sim/base/numbers.h"
#include "traces/row.h"

enum {
    SURVEY_GRIDS = 4,
    SURVEY_GAP_BUCKETS = 64
};

/* Each is a multiple of the one before. */
static const int64_t SURVEY_GRID_NS[SURVEY_GRIDS] = {NS_PER_S / 10, NS_PER_S, 10 * NS_PER_S,
                                                     60 * NS_PER_S};

typedef struct {
    int64_t timed_rows, tied_rows, followers;
    int64_t first_ns, last_ns, step_ns;
    int64_t times_on_grid[SURVEY_GRIDS]; /* distinct ones, after the first */
    struct {
        int64_t count, sum_ns;
    } gaps[SURVEY_GAP_BUCKETS]; /* by their power of two */
    uint64_t checksum;
} Survey;

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Only the last step mixes well, which is enough to tell traces apart. */
static inline uint64_t row_checksum(const Row *row, uint64_t time)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sum = (time * odd + (uint64_t)row->prompt_tokens) * odd + (uint64_t)row->output_tokens;
    sum = (sum * odd + row->session) * odd + row->adapter;
    sum = (sum * odd + row->prefix_id) * odd + (uint64_t)row->prefix_tokens;
    sum = (sum * odd + (uint64_t)row->priority) * odd + (uint64_t)row->replica;
    sum = (sum * odd + (uint64_t)row->max_tokens) * odd + row->warmup;
    sum = sum * odd + (uint64_t)row->hash_block_size;
    for (size_t i = 0; i < row->id_count; i++) {
        sum = sum * odd + row->ids[i];
    }
    return sum;
}

static inline void survey_gap(Survey *survey, int64_t gap_ns)
{
    const int bucket = 63 - __builtin_clzll((uint64_t)gap_ns);
    survey->step_ns = common_divisor(gap_ns, survey->step_ns);
    survey->gaps[bucket].count++;
    survey->gaps[bucket].sum_ns += gap_ns;
    for (int i = 0; i < SURVEY_GRIDS && survey->last_ns % SURVEY_GRID_NS[i] == 0; i++) {
        survey->times_on_grid[i]++;
    }
}

static inline void survey_row(Survey *survey, const Row *row)
{
    int64_t gap_ns = 0;
    if (row->follows) {
        survey->followers++;
    } else if (row->timed && survey->timed_rows++ == 0) {
        survey->first_ns = survey->last_ns = row->arrival_ns;
    } else if (row->timed) {
        gap_ns = row->arrival_ns - survey->last_ns;
        survey->last_ns = row->arrival_ns;
        survey->tied_rows += gap_ns == 0;
        if (gap_ns > 0) {
            survey_gap(survey, gap_ns);
        }
    }
    const int64_t time_ns = row->follows ? ~row->think_ns : gap_ns;
    survey->checksum = hash_chain(survey->checksum, row_checksum(row, (uint64_t)time_ns));
}

/* From the first time to the last, less a few gaps that are longer than all the rest together. */
int64_t survey_busy_span_ns(const Survey *survey);
/* The tick of a clock that is coarse enough to make false bursts, or 0. */
int64_t survey_coarse_step_ns(const Survey *survey);

#endif
