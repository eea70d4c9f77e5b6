#include "traces/reading/survey.h"

enum {
    GAPS_PER_STRAGGLER = 100,
    MIN_COARSE_TIMES = 10,      /* fewer moments than this are a design, not a clock */
    COARSE_STEP_NS = 50000000,  /* a few engine steps */
    ROWS_PER_TIE_ON_A_GRID = 50 /* where fewer rows tie, a coarse clock does no harm */
};

/* The widest grid that three times in four lie on. The rest may come from a finer clock, as the
 * starts of WEKA's sub-agents do. */
static int64_t usual_grid_ns(const Survey *survey, int64_t gaps)
{
    int64_t grid_ns = 0;
    for (int i = 0; i < SURVEY_GRIDS && 4 * survey->times_on_grid[i] >= 3 * gaps; i++) {
        grid_ns = SURVEY_GRID_NS[i];
    }
    return grid_ns;
}

/* The mean of the gaps up to about twice the median, so that idle time does not count. */
static int64_t usual_gap_ns(const Survey *survey, int64_t gaps)
{
    int64_t count = 0;
    int64_t sum_ns = 0;
    for (int i = 0, past_median = 0; i < SURVEY_GAP_BUCKETS && past_median < 2; i++) {
        count += survey->gaps[i].count;
        sum_ns += survey->gaps[i].sum_ns;
        past_median += 2 * count >= gaps;
    }
    return (sum_ns / MAX(count, INT64_C(1)) + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
}

static int64_t gaps_below(const Survey *survey, int64_t gap_ns)
{
    int64_t count = 0;
    for (int i = 0; i < SURVEY_GAP_BUCKETS && INT64_C(1) << i < gap_ns; i++) {
        count += survey->gaps[i].count;
    }
    return count;
}

int64_t survey_busy_span_ns(const Survey *survey)
{
    const int64_t max_stragglers = (survey->timed_rows - survey->tied_rows) / GAPS_PER_STRAGGLER;
    int64_t span_ns = survey->last_ns - survey->first_ns;
    int64_t rest_ns = span_ns;
    int64_t stragglers = 0;
    for (int i = SURVEY_GAP_BUCKETS - 2; i >= 0; i--) {
        stragglers += survey->gaps[i].count;
        rest_ns -= survey->gaps[i].sum_ns;
        if (survey->gaps[i].count > 0 && stragglers <= max_stragglers &&
            INT64_C(1) << i > rest_ns) {
            span_ns = rest_ns;
        }
    }
    return span_ns;
}

int64_t survey_coarse_step_ns(const Survey *survey)
{
    const int64_t times = survey->timed_rows - survey->tied_rows;
    if (times < MIN_COARSE_TIMES ||
        survey->tied_rows * ROWS_PER_TIE_ON_A_GRID < survey->timed_rows) {
        return 0;
    }
    if (survey->step_ns >= COARSE_STEP_NS) {
        return survey->step_ns;
    }
    /* A log that is flushed on a timer is on no exact grid, but most of its rows tie. Its times may
     * well lie on a finer grid, whose ticks then never come one after another. */
    const int64_t grid_ns = usual_grid_ns(survey, times - 1);
    const int64_t gap_ns = usual_gap_ns(survey, times - 1);
    const bool on_timer = survey->tied_rows > times && gap_ns >= COARSE_STEP_NS;
    return on_timer && 50 * gaps_below(survey, 3 * grid_ns / 2) < times ? gap_ns : grid_ns;
}
