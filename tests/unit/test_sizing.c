/* The part of the headroom study that needs no replay: rolling windows. */
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>

#include "analysis/studies/headroom/series.h"
#include "sim/base/random.h"
#include "tests/support/testing.h"

static void rolling_growth_equals_a_plain_count(void **state)
{
    enum {
        MAX_TICKS = 3000,
        LONGEST_REST = 60,
        WINDOW = 17
    };
    gsl_rng *random = random_stream(*state, 1, "levels", 0);
    BlockSeries *series = series_create(*state, (int64_t[]){WINDOW}, 1);
    double *levels = ARENA_ARRAY(*state, double, MAX_TICKS + LONGEST_REST);
    size_t count = 0;
    while (count < MAX_TICKS) {
        const int64_t blocks = (int64_t)gsl_rng_uniform_int(random, 5000);
        const int64_t ticks =
            blocks % 10 == 0 ? (int64_t)gsl_rng_uniform_int(random, LONGEST_REST) : 1;
        series_add(series, (BlockLevel){.blocks = blocks}, ticks);
        for (int64_t i = 0; i < ticks; i++) {
            levels[count++] = (double)blocks;
        }
    }
    count -= WINDOW;
    for (size_t i = 0; i < count; i++) {
        levels[i] = levels[i + WINDOW] - levels[i];
    }
    const RollingWindow *window = series->windows;
    assert_int_equal(window->growth.total, count);
    assert_int_equal(window->worst_tick, gsl_stats_max_index(levels, 1, count));
    assert_int_equal(window->envelope[window->worst_tick / window->envelope_ticks],
                     window->worst.blocks);
    gsl_sort(levels, 1, count);
    for (int percentile = 50; percentile <= 100; percentile++) {
        assert_near(counts_percentile(*state, &window->growth, percentile),
                    gsl_stats_quantile_from_sorted_data(levels, 1, count, percentile / 100.0) + 0.5,
                    0.5001);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(rolling_growth_equals_a_plain_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
